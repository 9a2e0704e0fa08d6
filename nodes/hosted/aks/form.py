"""The form of an AKS cluster, with a section for each pool."""

from typing import Any

from django import forms

from clusters.models import Cluster
from console.core.forms.settings import SettingsInputs
from nodes.hosted.forms import HostedForm
from nodes.hosted.values import State

from .settings import AKSNodePool

POOLS = "aks_config.nodePools"


class AksForm(HostedForm):
    provider_name = Cluster.AKS
    without = ("nodePools",)

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        stored = {f"Pool {pool['name']}": pool for pool in self.stored.get("nodePools", [])}
        blank = ["Add a pool"] if self.stored else ["First pool", "Second pool"]
        existing = State.of(self.instance).pools
        # In an attached cluster the sizes stay editable, since they may have been entered wrongly.
        immutable = ["name"] if self.stored.get("attach") else ["name", "vmSize", "osDiskSizeGb"]
        self.pools: list[SettingsInputs] = []
        self.sections: dict[str, list[str]] = {}
        self.open_sections = list(stored) if self.stored else blank[:1]
        for number, (title, pool) in enumerate({**stored, **{title: {} for title in blank}}.items()):
            inputs = SettingsInputs(f"{POOLS}.{number}", AKSNodePool, prefix=f"pool{number}")
            inputs.add_to(self, pool)
            self.pools.append(inputs)
            self.sections[title] = inputs.inputs
            if pool:
                self._add_removal(title, inputs.input("remove"))
            for key in immutable:
                self.fields[inputs.input(key)].disabled = pool.get("name") in existing

    def nested_settings(self) -> dict[str, Any]:
        pools: list[dict[str, Any]] = []
        for inputs in self.pools:
            pool = inputs.read(self)
            is_listed = any(pool.values()) and not self.cleaned_data.get(inputs.input("remove"))
            for key in pool:  # a pool's index changes when an earlier pool is removed
                self.problem_paths[inputs.input(key)] = f"{POOLS}.{len(pools) if is_listed else 'gone'}.{key}"
            if is_listed:
                pools.append(pool)
        return {"nodePools": pools}

    def _add_removal(self, title: str, name: str) -> None:
        help_text = "It stays in AKS." if self.stored.get("attach") else "Its nodes are deleted."
        self.fields[name] = forms.BooleanField(label="Remove this pool", required=False, help_text=help_text)
        self.sections[title].append(name)
