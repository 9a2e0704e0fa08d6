from typing import Any

from console.core.forms import ResourceForm
from nodes.models import Snapshot


class SnapshotForm(ResourceForm):
    class Meta:
        model = Snapshot
        fields = ["cluster", "name", "description", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance._state.adding:
            self.initial["name"] = Snapshot.name_now("manual")
