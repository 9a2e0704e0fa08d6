"""The settings, release and adoption forms of a cluster that the engine builds."""

import json
from typing import Any

from django import forms

from clusters.forms import engine
from clusters.models import Cluster
from clusters.values.built import DISTINCT, PIVOTED
from clusters.values.rke import UNITS, ControlPlaneService
from console.core.forms import ResourceForm
from console.core.forms.fields import LinesField, PairsField, SecretTextarea, secret_field
from nodes.engine.transfer.rules import MIN_PASSPHRASE_LENGTH
from nodes.engine.upgrade.preview import DRAIN_SECONDS
from nodes.host_paths import SERVICE_FILES
from nodes.values.drain.options import MANUAL_DEFAULTS, DrainInput

from . import kubelet

SERVICES = "rke_config.services"
STRATEGY = "rke_config.upgradeStrategy"
AUDIT = f"{SERVICES}.kubeAPI.auditLog"
BACKUPS = f"{SERVICES}.etcd.backupConfig"
WINDOW = "rke_config.maintenanceWindow"
REGISTRIES = "rke_config.privateRegistries"
PASSPHRASE_HELP = f"At least {MIN_PASSPHRASE_LENGTH} characters. Nobody can recover it for you."


def _text(label: str, help_text: str = "", placeholder: str = "") -> forms.Field:
    widget = forms.TextInput({"placeholder": placeholder, "spellcheck": "false"})
    return forms.CharField(label=label, required=False, help_text=help_text, widget=widget)


def _number(label: str, help_text: str = "") -> forms.Field:
    return forms.IntegerField(label=label, required=False, help_text=help_text)


def _switch(label: str, help_text: str = "") -> forms.Field:
    return forms.BooleanField(label=label, required=False, help_text=help_text)


class FilesField(PairsField):
    def __init__(self, folder: str) -> None:
        help_text = f"Each is written to {folder}, for an argument to name. Its text is encrypted, and never shown."
        super().__init__(label="Files", help_text=help_text)

    def clean_value(self, text: str) -> str:
        return text


class SettingsForm(engine.EngineClusterForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.sections: dict[str, list[str]] = {}
        self.problem_paths = dict(self.problem_paths)
        #: Maps each added input to its path in the spec and its default.
        self.added: dict[str, tuple[str, Any]] = {}
        if self.instance.is_built:
            self.fields["kubernetes_version"].help_text = "Nothing restarts until you have approved the plan."
        self._add_upgrades_and_backups()
        self._add_window()
        if not self.instance.inherited.keeps_dns:
            self._add_dns()
        self._add_services()
        self._add_registries()
        self._add_management()

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        for name, (path, default) in self.added.items():
            value = self.cleaned_data.get(name)
            if path.endswith("extraEnv") and value:
                value = [f"{variable}={text}" for variable, text in value.items()]
            is_unset = value in ("", None, [], {}) or (value == default and self.stored_at(path) is None)
            if path.endswith("policy") and value:
                value = "\n".join(value.splitlines())
            settings[path] = None if is_unset else value
        if not (settings[f"{WINDOW}.start"] or settings[f"{WINDOW}.end"] or settings[f"{WINDOW}.patch"]):
            settings |= {path: None for path in settings if path.startswith(WINDOW)}
        logins = []
        for number in range(self.registry_count):
            login = {key: self.cleaned_data.get(f"registry_{number}_{key}") for key in ("url", "user", "password")}
            if any(login.values()):
                logins.append({key: value for key, value in login.items() if value})
        return settings | {REGISTRIES: logins or None}

    def fill(self, obj: Cluster) -> None:
        super().fill(obj)
        obj.management_strategy = self.cleaned_data.get("strategy") or obj.management_strategy
        obj.recovery_passphrase = self.cleaned_data.get("new_passphrase") or obj.recovery_passphrase

    def _add_input(self, section: str, name: str, path: str, field: forms.Field, initial: Any = None) -> None:
        self.fields[name], self.initial[name], self.problem_paths[name] = field, initial, path
        self.sections.setdefault(section, []).append(name)

    def _add(self, section: str, path: str, field: forms.Field, default: Any = None) -> None:
        name = "_".join(path.split(".")[-2:])
        stored = self.stored_at(path, default)
        self.added[name] = path, default
        if path.endswith("extraEnv") and stored:
            stored = dict(variable.split("=", 1) for variable in stored)
        if path.endswith("days") and stored:
            stored = ", ".join(stored)
        if path.endswith("stubZones") and stored:
            stored = {zone: " ".join(servers) for zone, servers in stored.items()}
        if path.endswith("extraConfig") and stored:
            stored = {key: value if isinstance(value, str) else json.dumps(value) for key, value in stored.items()}
        self._add_input(section, name, path, field, stored)

    def _add_upgrades_and_backups(self) -> None:
        config = self.instance.rke
        upgrades, backups = "Upgrades", "Backups and certificates"
        share = _text("Workers unavailable at once", "A number, or a share such as 10%.")
        self._add(upgrades, f"{STRATEGY}.maxUnavailable", share, config.strategy.max_unavailable)
        drain = _switch("Drain each worker first", "Kubernetes asks for this before a new minor version.")
        self._add(upgrades, f"{STRATEGY}.drain", drain, config.strategy.drain)
        for key, default in MANUAL_DEFAULTS.with_overrides({"timeout": DRAIN_SECONDS}).stored().items():
            info = DrainInput.declared()[key]
            make_field = _switch if isinstance(default, bool) else _number
            field = make_field(str(info.title), str(info.description))
            self._add(upgrades, f"{STRATEGY}.nodeDrainInput.{key}", field, default)
        interval = _number("Hours between snapshots")
        self._add(backups, f"{BACKUPS}.intervalHours", interval, config.backups.interval_hours)
        self._add(backups, f"{BACKUPS}.retention", _number("Scheduled snapshots to keep"), config.backups.retention)
        self._add(backups, f"{BACKUPS}.enabled", _switch("Take snapshots on a schedule"), config.backups.enabled)
        renew = _switch("Renew certificates 30 days before they expire")
        self._add(backups, "rke_config.renewCertificates", renew, True)

    def _add_window(self) -> None:
        title = "Maintenance window"
        days = _text("Days", "With a window, approved plans and patch runs start only inside it.", "Every day")
        self._add(title, f"{WINDOW}.days", days)
        self._add(title, f"{WINDOW}.start", _text("Opens at", placeholder="22:00"))
        self._add(title, f"{WINDOW}.end", _text("Closes at", "A step that is running then still ends.", "04:00"))
        self._add(title, f"{WINDOW}.timeZone", _text("Time zone", "Such as Europe/Berlin.", "UTC"))
        patch = _switch("Patch the hosts each time it opens", "Each host with updates is drained and rebooted in turn.")
        self._add(title, f"{WINDOW}.patch", patch, False)

    def _add_dns(self) -> None:
        upstreams = LinesField(label="Upstream name servers", help_text="One to a line. By default, each host's own.")
        self._add("DNS", "rke_config.dns.upstreams", upstreams)
        zones = PairsField(label="Stub zones", help_text="A zone, and its name servers with spaces between them.")
        self._add("DNS", "rke_config.dns.stubZones", zones)
        self._add("DNS", "rke_config.dns.hosts", PairsField(label="Hosts", help_text="A name, and its address."))

    def _add_services(self) -> None:
        for key, unit in UNITS.items():
            image = _text("Image", "Its program is taken from this, instead of the release.", "The release's own")
            self._add(unit, f"{SERVICES}.{key}.image", image)
            self._add(unit, f"{SERVICES}.{key}.extraArgs", PairsField(label="Extra arguments"))
            environment = PairsField(label="Environment", help_text="All who can see the cluster can read these.")
            self._add(unit, f"{SERVICES}.{key}.extraEnv", environment)
            if isinstance(self.instance.rke.services.of_unit(unit), ControlPlaneService):
                self._add(unit, f"{SERVICES}.{key}.files", FilesField(f"{SERVICE_FILES}/{unit}"))
        for key, field in kubelet.inputs():
            self._add(kubelet.SECTION, f"{SERVICES}.kubelet.config.{key}", field)
        other = PairsField(
            label="Other settings", help_text="Keys of a KubeletConfiguration. Give a list or a map as JSON."
        )
        self._add(kubelet.SECTION, f"{SERVICES}.kubelet.extraConfig", other)
        names = LinesField(label="Extra certificate names", help_text="One DNS name or address to a line.")
        self._add(UNITS["kubeAPI"], f"{SERVICES}.kubeAPI.sans", names)
        audit, title = self.instance.rke.audit, "Audit log"
        self._add(title, f"{AUDIT}.enabled", _switch("Keep an audit log on each control-plane host"), audit.enabled)
        self._add(title, f"{AUDIT}.maxAge", _number("Days to keep"), audit.max_age)
        self._add(title, f"{AUDIT}.maxBackup", _number("Files to keep"), audit.max_backup)
        self._add(title, f"{AUDIT}.maxSize", _number("Size of a file (MB)"), audit.max_size)
        policy = forms.CharField(
            label="Policy", required=False, widget=SecretTextarea("Who did what, with no bodies", 5)
        )
        self._add(title, f"{AUDIT}.policy", policy)

    def _add_registries(self) -> None:
        """Add a section for each stored registry login, and an empty one for a new login."""
        stored: list[dict[str, str]] = [*self.stored_at(REGISTRIES, []), {}]
        self.registry_count = len(stored)
        for number, login in enumerate(stored):
            title = f"Login for {login['url']}" if login else "Add a private registry"
            hint = "Empty this and the user to remove the login." if login else ""
            fields = {
                "url": _text("Registry", hint, "registry.example.org"),
                "user": _text("User"),
                "password": secret_field(is_stored=bool(login), multiline=False, label="Password"),
            }
            for key, field in fields.items():
                path = f"{REGISTRIES}.{number}.{key}"
                self._add_input(title, f"registry_{number}_{key}", path, field, login.get(key))

    def _add_management(self) -> None:
        if not self.actor.is_superuser:
            return
        choices = [(DISTINCT, "Distinct: only in this console"), (PIVOTED, "Pivoted: also in the cluster, encrypted")]
        strategy = forms.CharField(
            label="Where its management state is kept", required=False, widget=forms.Select(choices=choices)
        )
        self._add_input("Recovery", "strategy", "management_strategy", strategy, self.instance.management_strategy)
        is_stored = bool(self.instance.recovery_passphrase)
        passphrase = secret_field(
            is_stored=is_stored, multiline=False, label="Recovery passphrase", help_text=PASSPHRASE_HELP
        )
        self._add_input("Recovery", "new_passphrase", "recovery_passphrase", passphrase)


def cluster_form_for(cluster: Cluster | None) -> type[ResourceForm]:
    if cluster and not cluster._state.adding and cluster.provider_name == Cluster.ENGINE:
        return SettingsForm
    return engine.form_for(cluster)


class ReleaseForm(forms.Form):
    passphrase = secret_field(
        is_stored=False, multiline=False, label="Passphrase for the bundle", help_text=PASSPHRASE_HELP
    )
    again = secret_field(is_stored=False, multiline=False, label="The same again")

    def clean_again(self) -> None:
        if self.cleaned_data["again"] != self.cleaned_data.get("passphrase"):
            raise forms.ValidationError("The two passphrases differ.")


class AdoptForm(forms.Form):
    bundle = forms.CharField(required=False, widget=SecretTextarea("moorage-bundle/1", 3), help_text="From a release.")
    kubeconfig = forms.CharField(
        label="Or the kubeconfig of a Pivoted cluster",
        required=False,
        strip=False,
        widget=SecretTextarea("apiVersion: v1", 3),
        help_text="It is used once, to read the cluster's copy of its state.",
    )
    passphrase = secret_field(is_stored=False, multiline=False, label="Passphrase")
    name = _text("Name", placeholder="Its previous name")
    force = _switch("Adopt by force", "Only if another console has adopted it since, and is lost.")
