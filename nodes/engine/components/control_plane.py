"""The API server, the controller manager and the scheduler."""

from contextlib import suppress
from dataclasses import replace

from clusters.pki.certificates import LIFETIME_DAYS, Request
from clusters.values.rke import UNITS
from nodes.engine.topology.layout import API_NAME, API_PORT, Host, Layout
from nodes.host_paths import CONFIG, PKI, SERVICE_FILES, authority_path
from nodes.values.releases.versions import version_tuple

from . import audit, encryption, user_flags
from .base import CIPHERS, Component, authority_file, kubeconfig_file, kubeconfig_path, service
from .etcd import client_url

KUBELET_CLIENT = "kube-apiserver-kubelet-client"
PROXY_CLIENT = "front-proxy-client"
SERVICE_ACCOUNT_KEY = f"{PKI}/service-account.key"
# During a rotation, the usual files cannot serve as both what is trusted and what signs.
ACCEPTED_KEYS = f"{PKI}/service-account-accepted.key"
SIGNING_CERTIFICATE = f"{PKI}/kubernetes-signer.crt"
# It restarts the controller manager at each stage. One whose API server restarts again and again waits ever longer to
# watch it, and then takes every node for dead.
ROTATION_STAGE = f"{CONFIG}/rotation"
ENCRYPTION = f"{CONFIG}/encryption.json"
NODE_GRACE = "40s"


def api_server(layout: Layout, host: Host) -> Component:
    unit, binary, addressing = "kube-apiserver", layout.binary("kube-apiserver", host), layout.addressing
    service_name = f"kubernetes.default.svc.{addressing.domain}"
    members = sorted(layout.etcd_members, key=lambda member: member != host)
    token_keys = layout.keys.service_account_keys
    accepted = {ACCEPTED_KEYS: "".join(token_keys)} if len(token_keys) > 1 else {}
    flags = {
        "advertise-address": host.internal_address,
        "secure-port": API_PORT,
        "service-cluster-ip-range": addressing.services,
        "allow-privileged": "true",
        "anonymous-auth": "false",
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "encryption-provider-config": ENCRYPTION,
        "profiling": "false",
        "tls-min-version": "VersionTLS12",
        "tls-cert-file": f"{PKI}/{unit}.crt",
        "tls-private-key-file": f"{PKI}/{unit}.key",
        "client-ca-file": authority_path("kubernetes"),
        "etcd-servers": ",".join(map(client_url, members)),
        "etcd-cafile": authority_path("etcd"),
        "etcd-certfile": f"{PKI}/etcd-client.crt",
        "etcd-keyfile": f"{PKI}/etcd-client.key",
        "kubelet-certificate-authority": authority_path("kubernetes"),
        "kubelet-client-certificate": f"{PKI}/{KUBELET_CLIENT}.crt",
        "kubelet-client-key": f"{PKI}/{KUBELET_CLIENT}.key",
        "kubelet-preferred-address-types": "InternalIP",
        "service-account-issuer": f"https://{service_name}",
        "service-account-key-file": ACCEPTED_KEYS if accepted else SERVICE_ACCOUNT_KEY,
        "service-account-signing-key-file": SERVICE_ACCOUNT_KEY,
        "proxy-client-cert-file": f"{PKI}/{PROXY_CLIENT}.crt",
        "proxy-client-key-file": f"{PKI}/{PROXY_CLIENT}.key",
        "requestheader-client-ca-file": authority_path("front-proxy"),
        "requestheader-allowed-names": PROXY_CLIENT,
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
    }
    if layout.config_revision >= 1:
        # Without this, each restart spends a minute waiting for watches to close.
        flags |= {"shutdown-watch-termination-grace-period": "2s", **audit.flags(layout.config.audit)}
    if layout.is_hardened:
        flags |= {"service-account-extend-token-expiration": "false", "tls-cipher-suites": ",".join(CIPHERS)}
    # Each certificate names every API server's address, so a client can fail over without changing its URL.
    peers = (address for peer in layout.control_planes for address in (peer.address, peer.internal_address))
    internal = ("kubernetes", "kubernetes.default", "kubernetes.default.svc", service_name, str(addressing.api_service))
    virtual = layout.config.load_balancer_vip
    extra = (*(layout.config.services.kube_api.sans or ()), *([str(virtual)] if virtual else ()))
    names = tuple(dict.fromkeys((*internal, API_NAME, "localhost", "127.0.0.1", *peers, *extra)))
    files = {
        **service(layout, unit, binary, flags, after="etcd.service" if host.etcd else "", merged=_merged_flags(layout)),
        **{path: text for name in layout.keys.authorities for path, text in authority_file(layout, name).items()},
        SERVICE_ACCOUNT_KEY: layout.keys.service_account_key,
        **accepted,
        ENCRYPTION: encryption.configuration(layout.keys),
        **(audit.files(layout.config.audit) if layout.config_revision >= 1 else {}),
        **_user_files(layout, unit),
    }
    return Component(
        unit,
        files,
        {
            f"{PKI}/{unit}": ("kubernetes", Request(unit, names=names, client=False)),
            f"{PKI}/{KUBELET_CLIENT}": ("kubernetes", Request(KUBELET_CLIENT)),
            f"{PKI}/etcd-client": ("etcd", Request("kube-apiserver-etcd-client")),
            f"{PKI}/{PROXY_CLIENT}": ("front-proxy", Request(PROXY_CLIENT)),
        },
        (binary,),
        preparation=_remove_other_files(layout, unit) + ("" if accepted else f"rm -f {ACCEPTED_KEYS}\n"),
    )


def supports_watch_list(etcd: str) -> bool:
    """WatchList needs progress notifications. Without them, a watch that names no version fails."""
    return version_tuple(etcd) >= (3, 5, 13) or (3, 4, 31) <= version_tuple(etcd) < (3, 5)


def _merged_flags(layout: Layout) -> dict[str, str]:
    """Return the list flags in which Moorage needs an entry, merged with the user's value that would replace it."""
    if layout.config_revision < 2:
        return {}
    given = user_flags.of(layout.config.services.kube_api)
    merged = {}
    gates: dict[str, bool] = {}
    with suppress(ValueError):  # the API server itself reports malformed gates
        gates = user_flags.feature_gates(given.get("feature-gates", ""))
    # The API server refuses a mix of gates with and without this prefix.
    prefix = "kube:" if any(name.startswith("kube:") for name in gates) else ""
    is_on_by_default = version_tuple(layout.release.version)[:2] != (1, 33)
    is_on = f"{prefix}WatchList" not in gates and gates.get(f"{prefix}AllBeta", is_on_by_default)
    if is_on and not supports_watch_list(layout.release.origin.etcd):
        entries = user_flags.items(given.get("feature-gates", ""))
        merged["feature-gates"] = ",".join([*entries, f"{prefix}WatchList=false"])
    enabled = user_flags.items(given.get("enable-admission-plugins", ""))
    disabled = user_flags.items(given.get("disable-admission-plugins", ""))
    if "enable-admission-plugins" in given and "NodeRestriction" not in (*enabled, *disabled):
        merged["enable-admission-plugins"] = ",".join(["NodeRestriction", *enabled])
    return merged


def controller_manager(layout: Layout, host: Host) -> Component:
    signing_key, authority = f"{PKI}/kubernetes-ca.key", layout.keys.authorities["kubernetes"]
    signer = (
        {SIGNING_CERTIFICATE: authority.certificate}
        if layout.keys.trusted("kubernetes") != authority.certificate
        else {}
    )
    flags = {
        "cluster-cidr": layout.addressing.pods,
        "service-cluster-ip-range": layout.addressing.services,
        "cluster-signing-cert-file": SIGNING_CERTIFICATE if signer else authority_path("kubernetes"),
        "cluster-signing-key-file": signing_key,
        "cluster-signing-duration": f"{LIFETIME_DAYS * 24}h",  # the default caps every request at a year
        "root-ca-file": authority_path("kubernetes"),
        "service-account-private-key-file": SERVICE_ACCOUNT_KEY,
        "use-service-account-credentials": "true",
        "node-monitor-grace-period": NODE_GRACE,
        # At the default of 20, making one account for each controller takes seconds of every start.
        "kube-api-qps": 100,
        "kube-api-burst": 200,
    }
    if layout.is_hardened:
        flags["terminated-pod-gc-threshold"] = 1000
    secrets = {signing_key: authority.key, SERVICE_ACCOUNT_KEY: layout.keys.service_account_key, **signer}
    component = _controller(layout, host, "kube-controller-manager", flags, secrets)
    if rotation := layout.keys.rotation:
        return replace(component, files={**component.files, ROTATION_STAGE: f"switched={rotation.is_switched}\n"})
    return replace(component, preparation=f"{component.preparation}rm -f {ROTATION_STAGE} {SIGNING_CERTIFICATE}\n")


def scheduler(layout: Layout, host: Host) -> Component:
    return _controller(layout, host, "kube-scheduler", {}, {})


def _controller(
    layout: Layout, host: Host, unit: str, own_flags: dict[str, object], own_files: dict[str, str]
) -> Component:
    binary, kubeconfig = layout.binary(unit, host), kubeconfig_path(unit)
    flags = {
        "bind-address": "127.0.0.1",
        "profiling": "false",
        "kubeconfig": kubeconfig,
        "authentication-kubeconfig": kubeconfig,
        "authorization-kubeconfig": kubeconfig,
        # Without a certificate it would generate an RSA key at every start.
        "tls-cert-file": f"{PKI}/{unit}.crt",
        "tls-private-key-file": f"{PKI}/{unit}.key",
        **own_flags,
    }
    files = service(layout, unit, binary, flags, after="kube-apiserver.service")
    files |= kubeconfig_file(layout, unit, "127.0.0.1")
    request = Request(f"system:{unit}", names=("localhost",))
    return Component(
        unit,
        files | own_files | _user_files(layout, unit),
        {f"{PKI}/{unit}": ("kubernetes", request)},
        (binary,),
        preparation=_remove_other_files(layout, unit),
    )


def _user_files(layout: Layout, unit: str) -> dict[str, str]:
    files = next((files for key, files in layout.files.items() if UNITS[key] == unit), {})
    return {f"{SERVICE_FILES}/{unit}/{name}": f"{text}\n" for name, text in sorted(files.items())}


def _remove_other_files(layout: Layout, unit: str) -> str:
    kept = "".join(f" ! -path {path}" for path in _user_files(layout, unit))
    return f"[ ! -d {SERVICE_FILES}/{unit} ] || find {SERVICE_FILES}/{unit} -type f{kept} -delete\n"
