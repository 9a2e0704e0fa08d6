from typing import Any

from console.core.forms import ResourceForm

from ..models.roles import ROLE_FIELDS

ROLES = list(ROLE_FIELDS)


class RolesForm(ResourceForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["etcd"].label = "etcd"
        if self.instance._state.adding and not any(self.initial.get(role) for role in ROLES):
            self.initial["worker"] = True
