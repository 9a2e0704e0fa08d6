from typing import Any

from console.core.forms import ResourceForm

from .optional_choice import offer_none


class ClusterForm(ResourceForm):
    """The base of each provider's form. List `group` in Meta.fields."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        offer_none(self, "group")
