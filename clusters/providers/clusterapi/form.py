"""The form of a Cluster API cluster."""

from typing import Any

from django import forms

from clusters.forms.base import ClusterForm
from clusters.models import Cluster
from console.core.forms.pairs import PairsField
from console.core.forms.settings import SettingsInputs
from console.core.values.secrets import unpack

from .notes import Notes
from .settings import COLUMN, MANIFEST, SECRET_VARIABLES, ClusterApiConfig

PINS = [key for key in ClusterApiConfig.declared() if key.endswith("ProviderVersion")]


class ClusterApiForm(ClusterForm):
    kubernetes_version = forms.CharField(
        label="Kubernetes version",
        required=False,
        widget=forms.TextInput({"placeholder": "The manifest's own"}),
        help_text="Such as 1.34.3. Raising it upgrades the control plane, and then the pools.",
    )

    class Meta:
        model = Cluster
        fields = ["tenant", "name", "description", "kubernetes_version", "group", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        stored, secrets = self.instance.cluster_api_config or {}, unpack(self.instance.hosted_secrets)
        self.notes = Notes.of(self.instance)
        self.settings = SettingsInputs(COLUMN, ClusterApiConfig, prefix="capi", without=["nodePools"])
        self.settings.add_to(self, stored, secrets)
        self._offer_managers(self._field("managementCluster"))
        self._list_secrets(secrets.get(SECRET_VARIABLES, {}))
        for key in ("managementCluster", "namespace"):
            self._field(key).disabled = bool(self.notes.identity)
        self._field("namespace").widget.attrs["placeholder"] = self.notes.namespace
        self._field(MANIFEST).widget.attrs["rows"] = 8
        for key in PINS:
            self._field(key).widget.attrs["placeholder"] = "Any version"
        self._field(PINS[0]).help_text = "Such as v1.11 or v1.11.2. Nothing is applied while one differs."
        self._field(PINS[-1]).help_text = "Where several are installed, name one: vsphere:v1.14."
        self.pools = self._add_pools({pool["name"]: pool["replicas"] for pool in stored.get("nodePools", [])})
        pins = list(map(self.settings.input, PINS))
        self.sections = {**({"Pools": list(self.pools)} if self.pools else {}), "Provider versions": pins}
        self.open_sections = ["Pools", *["Provider versions"] * any(key in stored for key in PINS)]

    def fill(self, obj: Cluster) -> None:
        config = self.settings.read(self)
        rows = config[SECRET_VARIABLES]
        if rows is not None:  # a row with no value keeps its secret, and an empty value removes one
            gone = dict.fromkeys(self.secret_names - rows.keys(), "")
            config[SECRET_VARIABLES] = gone | {name: value for name, value in rows.items() if value}
        config["nodePools"] = []
        for input, name in self.pools.items():
            if (replicas := self.cleaned_data.get(input)) is not None:
                self.problem_paths[input] = f"{COLUMN}.nodePools.{len(config['nodePools'])}"
                config["nodePools"].append({"name": name, "replicas": replicas})
        obj.provider_name, obj.cluster_api_config = Cluster.CLUSTER_API, config

    def _field(self, key: str) -> forms.Field:
        return self.fields[self.settings.input(key)]

    def _offer_managers(self, field: forms.Field) -> None:
        rows = Cluster.objects.for_user(self.actor, "change").filter(deleted_at=None).exclude(pk=self.instance.pk)
        if self.instance.tenant_id:  # in the admin, it is being chosen
            rows = rows.filter(tenant=self.instance.tenant_id)
        names = sorted(set(rows.values_list("name", flat=True)))
        first = [] if len(names) == 1 else [("", "Choose a cluster" if names else "Import or build one first")]
        field.widget = forms.Select(choices=[*first, *zip(names, names, strict=True)])
        field.help_text = "It must run Cluster API and the providers, as after clusterctl init."

    def _list_secrets(self, stored: dict[str, str]) -> None:
        name, plain = self.settings.input(SECRET_VARIABLES), self._field(SECRET_VARIABLES)
        help_text = "Leave a value empty to keep the stored one." if stored else plain.help_text
        self.fields[name] = PairsField(label=plain.label, help_text=help_text)
        self.secret_names, self.initial[name] = stored.keys(), dict.fromkeys(stored, "")

    def _add_pools(self, sizes: dict[str, int]) -> dict[str, str]:
        """Each input's name, with its pool's."""
        pools = {f"pool_{name}": name for name in sorted({*self.notes.declared, *sizes})}
        for input, name in pools.items():
            widget = forms.NumberInput({"placeholder": "As the manifest says"})
            self.fields[input] = forms.IntegerField(label=name, required=False, min_value=0, widget=widget)
            self.initial[input] = sizes.get(name)
        return pools
