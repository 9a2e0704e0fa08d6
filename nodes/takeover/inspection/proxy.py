"""Reads kube-proxy's settings as flags, which is how Moorage keeps them."""

from collections.abc import Iterator
from typing import Any

from nodes.engine.components import proxy_settings
from nodes.values.runtime.options import Key

from . import flags
from .found import Found
from .survey import Process, document

REPLACED = ("apiVersion", "kind", "hostnameOverride", "clientConnection.kubeconfig")
#: For these, zero or false is a choice. For the others it means the default.
OPTIONAL = ("maxPerCore", "min", "masqueradeBit", "localhostNodePorts", "oomScoreAdj")
OTHER_FLAGS = {"logging.verbosity": "v", "logging.format": "logging-format"}
DEFAULTS = {"bind-address": "0.0.0.0", "logging-format": "text"}


def flags_of(found: Found, process: Process, host: str) -> dict[str, str]:
    given = flags.carried(found, process, host)
    if "config" in process.flags:  # kube-proxy then ignores most flags
        given = {flag: text for flag, text in given.items() if flag in proxy_settings.COMMAND_LINE_FLAGS}
        given = _from_file(found, document(process.file("config")), host) | given
    given = {"proxy-mode": "iptables"} | {flag: text for flag, text in given.items() if DEFAULTS.get(flag) != text}
    # Those of another mode do nothing now either.
    needs = proxy_settings.REQUIRED_FLAG
    return {
        flag: text for flag, text in given.items() if flag not in needs or given.get(needs[flag][0]) in needs[flag][1]
    }


def _from_file(found: Found, config: dict[str, Any], host: str) -> dict[str, str]:
    mode = str(config.get("mode") or "iptables")
    sections = {"sync": mode, "rules": "iptables" if mode == "ipvs" else mode}
    by_path = {path.format(**sections): flag for flag, (path, _) in proxy_settings.SETTINGS.items()} | OTHER_FLAGS
    result = {}
    for key, value in _leaves(config):
        path = ".".join(key)
        is_unset = value in (None, "", "0s", "0", [], {}) or (not value and key[-1] not in OPTIONAL)
        is_of_other_mode = key[0] in (*proxy_settings.MODES, "winkernel") and key[0] not in sections.values()
        if is_unset or is_of_other_mode or path in REPLACED:
            continue
        if path in by_path:
            result[by_path[path]] = _as_text(value)
        elif key[0] not in proxy_settings.MODES or key[0] == mode:
            found.report.block(f"Moorage has no setting for {path} of kube-proxy.", "Remove it from its file.", host)
    return result


def _leaves(config: dict[str, Any], prefix: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in config.items():
        if isinstance(value, dict) and name != "featureGates":
            yield from _leaves(value, (*prefix, str(name)))
        else:
            yield (*prefix, str(name)), value


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{name}={_as_text(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
