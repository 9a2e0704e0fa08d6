from typing import Any

from django import forms
from django.db.models import Q

from clusters.forms.base import RemoteClusterForm, text_input
from clusters.models import Cluster
from console.core.forms.fields import PairsField
from console.core.forms.settings import SettingsInputs
from console.core.values.secrets import unpack

from .settings import COLUMN, MANIFEST, SECRET_VARIABLES, ClusterApiConfig
from .state import State

PINS = [key for key in ClusterApiConfig.declared() if key.endswith("ProviderVersion")]


class ClusterApiForm(RemoteClusterForm):
    kubernetes_version = text_input(
        "Kubernetes version",
        "The manifest's own",
        "Such as 1.34.3. Raising it upgrades the control plane, and then the pools.",
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        stored, secrets = self.instance.cluster_api_config or {}, unpack(self.instance.hosted_secrets)
        self.state = State.of(self.instance)
        self.settings = SettingsInputs(COLUMN, ClusterApiConfig, prefix="capi", without=["nodePools"])
        self.settings.add_to(self, stored, secrets)
        self._offer_management_clusters(self._field("managementCluster"))
        self._add_secret_rows(secrets.get(SECRET_VARIABLES, {}))
        for key in ("managementCluster", "namespace"):
            self._field(key).disabled = bool(self.state.identity)
        self._field("namespace").widget.attrs["placeholder"] = self.state.namespace
        self._field(MANIFEST).widget.attrs["rows"] = 8
        for key in PINS:
            self._field(key).widget.attrs["placeholder"] = "Any version"
        self._field(PINS[0]).help_text = "Such as v1.11 or v1.11.2. Nothing is applied while one differs."
        self._field(PINS[-1]).help_text = "Where several are installed, name one: vsphere:v1.14."
        self.pools = self._add_pools({pool["name"]: pool["replicas"] for pool in stored.get("nodePools", [])})
        self.sections = {"Pools": list(self.pools)} if self.pools else {}
        self.sections["Provider versions"] = list(map(self.settings.input, PINS))
        self.open_sections = ["Pools"]
        if any(key in stored for key in PINS):
            self.open_sections.append("Provider versions")

    def fill(self, obj: Cluster) -> None:
        config = self.settings.read(self)
        rows = config[SECRET_VARIABLES]
        if rows is not None:  # a row with no value keeps its secret, and an empty value removes one
            removed = dict.fromkeys(self.secret_names - rows.keys(), "")
            config[SECRET_VARIABLES] = removed | {name: value for name, value in rows.items() if value}
        config["nodePools"] = []
        for input, name in self.pools.items():
            replicas = self.cleaned_data.get(input)
            if replicas is not None:
                self.problem_paths[input] = f"{COLUMN}.nodePools.{len(config['nodePools'])}"
                config["nodePools"].append({"name": name, "replicas": replicas})
        obj.provider_name, obj.cluster_api_config = Cluster.CLUSTER_API, config

    def _field(self, key: str) -> forms.Field:
        return self.fields[self.settings.input(key)]

    def _offer_management_clusters(self, field: forms.Field) -> None:
        rows = Cluster.objects.for_user(self.actor, "change").filter(deleted_at=None).exclude(pk=self.instance.pk)
        rows = Cluster.objects.filter(Q(pk__in=rows.values("pk")) | Q(pk=self.instance.management_cluster_id))
        if self.instance.tenant_id:  # the admin's Add page has no tenant yet
            rows = rows.filter(tenant=self.instance.tenant_id)
        field.widget = self.name_picker(rows, "Choose a cluster" if rows.exists() else "Import or build one first")
        field.help_text = "It must run Cluster API and the providers, as after clusterctl init."

    def _add_secret_rows(self, stored: dict[str, str]) -> None:
        name, plain = self.settings.input(SECRET_VARIABLES), self._field(SECRET_VARIABLES)
        help_text = "Leave a value empty to keep the stored one." if stored else plain.help_text
        self.fields[name] = PairsField(label=plain.label, help_text=help_text)
        self.secret_names, self.initial[name] = stored.keys(), dict.fromkeys(stored, "")

    def _add_pools(self, sizes: dict[str, int]) -> dict[str, str]:
        """Add a size input for each pool. Returns the pools' names by their inputs' names."""
        pools = {f"pool_{name}": name for name in sorted({*self.state.declared, *sizes})}
        for input, name in pools.items():
            widget = forms.NumberInput({"placeholder": "As the manifest says"})
            self.fields[input] = forms.IntegerField(label=name, required=False, min_value=0, widget=widget)
            self.initial[input] = sizes.get(name)
        return pools
