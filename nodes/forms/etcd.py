"""The forms of etcd clusters and their snapshots."""

from typing import Any

from console.core.forms import ResourceForm
from console.core.forms.fields import secret_field
from nodes.models import EtcdCluster, Snapshot


class EtcdClusterForm(ResourceForm):
    problem_paths = {"new_key": "ca_key"}

    new_key = secret_field(is_stored=False, multiline=True, label="CA key")

    class Meta:
        model = EtcdCluster
        fields = ["tenant", "name", "ca_certificate", "labels", "annotations"]
        help_texts = {"name": "The name of the cluster that you are about to build."}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["new_key"] = secret_field(is_stored=bool(self.instance.ca_key), multiline=True, label="CA key")
        self.fields["ca_certificate"].widget.attrs["rows"] = 4
        for name in ("ca_certificate", "new_key"):
            self.fields[name].disabled = bool(self.instance.cluster and self.instance.cluster.build_started)

    def fill(self, obj: EtcdCluster) -> None:
        obj.ca_key = self.cleaned_data.get("new_key", "").strip() or obj.ca_key


class SnapshotForm(ResourceForm):
    class Meta:
        model = Snapshot
        fields = ["cluster", "name", "description", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance._state.adding:
            self.initial["name"] = Snapshot.name_now("manual")
