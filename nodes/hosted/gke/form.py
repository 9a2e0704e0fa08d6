from typing import Any

from clusters.models import Cluster
from console.core.forms.settings import SettingsInputs
from nodes.hosted.forms import HostedForm

from .settings import GKEUpdateConfig

UPDATES = "Resize and upgrade"


class GkeForm(HostedForm):
    provider_name = Cluster.GKE
    without = ("credentialPath", "updateConfig")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.updates = SettingsInputs("gke_config.updateConfig", GKEUpdateConfig, prefix="update")
        self.updates.add_to(self, self.stored.get("updateConfig", {}))
        self.sections, self.open_sections = {UPDATES: self.updates.inputs}, [UPDATES] * bool(self.stored)

    def nested_settings(self) -> dict[str, Any]:
        return {"updateConfig": self.updates.read(self)}
