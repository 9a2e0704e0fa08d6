from typing import Any

from console.core.forms import ResourceForm
from nodes.models.roles import NO_ROLE, ROLE_FIELDS

ROLES = list(ROLE_FIELDS)


class RolesForm(ResourceForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["etcd"].label = "etcd"
        if self.instance._state.adding and not any(self.initial.get(role) for role in ROLES):
            self.initial["worker"] = True

    def clean(self) -> dict[str, Any]:
        if self.instance._state.adding and not any(self.cleaned_data.get(role) for role in ROLES):
            self.add_error("worker", NO_ROLE)
        return self.cleaned_data
