"""Every key that a cluster.yml has had, and what becomes of it."""

from dataclasses import replace

from .table import Ignored, Rule, Section, Unsupported, Value

CONFIG = "rkeConfig"
SERVICES = f"{CONFIG}.services"
API, BACKUPS = f"{SERVICES}.kubeAPI", f"{SERVICES}.etcd.backupConfig"
STRATEGY = f"{CONFIG}.upgradeStrategy"

FREE_TEXT = Value(is_free_text=True)
NO_DOCKER = Ignored("nodes run containerd, and no Docker")
NO_WINDOWS = Ignored("the engine builds no Windows nodes")
NO_AGENT = Ignored("Moorage uses no SSH agent, so it needs the key itself")
OWN_ETCD = Ignored("it is for an external etcd")
NO_ADMISSION_FILE = Ignored("Moorage writes no admission configuration")
IN_THE_ADD_ON = Ignored("set it in the add-on's values instead")
IN_THE_NETWORK = Ignored("the network has fixed settings")
IN_COREDNS = Ignored("CoreDNS has fixed settings")
#: What RKE lets each of its add-ons have.
PLACEMENT = ("options", "node_selector", "update_strategy", "tolerations")

SSH: dict[str, Rule] = {
    **dict.fromkeys(("ssh_key", "ssh_key_path", "ssh_cert", "ssh_cert_path"), Value()),
    "ssh_agent_auth": NO_AGENT,
}
NODES = Section(
    {
        **dict.fromkeys(("address", "port", "internal_address", "role", "hostname_override", "user"), Value()),
        **dict.fromkeys(("docker_socket", "labels", "taints"), Value()),
        **SSH,
        "ip": Value(now="address"),
        "advertise_address": Value(now="internal_address"),
        **dict.fromkeys(("hostname", "advertised_hostname"), Value(now="hostname_override")),
        "nodeName": Ignored("it is Rancher's own name for the node"),
    },
    is_list=True,
)


def _service(key: str, /, **own: Rule) -> Section:
    common: dict[str, Rule] = {
        "image": Value(f"{SERVICES}.{key}.image"),
        "extra_args": Value(f"{SERVICES}.{key}.extraArgs"),
        "extra_args_array": Value(),
        "extra_env": Value(f"{SERVICES}.{key}.extraEnv"),
        "extra_binds": Ignored("services run on the host itself, and see all of its files"),
    }
    return Section(common | {f"win_{name}": NO_WINDOWS for name in common if name != "image"} | own)


ETCD = _service(
    "etcd",
    snapshot=Value(),
    creation=Value(),
    retention=Value(),
    backup_config=Section(
        {
            "enabled": Value(f"{BACKUPS}.enabled"),
            "interval_hours": Value(f"{BACKUPS}.intervalHours"),
            "retention": Value(f"{BACKUPS}.retention"),
            "s3backupconfig": Ignored("where snapshots go is a setting of the console, MOORAGE_BACKUPS"),
            **dict.fromkeys(("safe_timestamp", "timeout"), Ignored("Moorage names and times its snapshots itself")),
        }
    ),
    external_urls=Unsupported("The engine runs its own etcd. Remove this, and give some nodes the role etcd."),
    **dict.fromkeys(("ca_cert", "cert", "key", "path"), OWN_ETCD),
    **dict.fromkeys(("uid", "gid"), Ignored("etcd runs as a unit of the host")),
)
AUDIT_LOG = Section(
    {
        "enabled": Value(f"{API}.auditLog.enabled"),
        "configuration": Section(
            {
                "max_age": Value(f"{API}.auditLog.maxAge"),
                "max_backup": Value(f"{API}.auditLog.maxBackup"),
                "max_size": Value(f"{API}.auditLog.maxSize"),
                "policy": Value(),
                "path": Ignored("the log is /var/log/moorage/audit.log"),
                "format": Ignored("the log is JSON", quiet=("json",)),
            }
        ),
    }
)
KUBE_API = _service(
    "kubeAPI",
    service_cluster_ip_range=Value(f"{API}.serviceClusterIPRange"),
    service_node_port_range=Value(),
    always_pull_images=Value(),
    audit_log=AUDIT_LOG,
    secrets_encryption_config=Section(
        {
            "enabled": Ignored("Secrets are always encrypted", quiet=("true",)),
            "custom_config": Ignored("Secrets are encrypted with a key that Moorage makes"),
        }
    ),
    pod_security_policy=Ignored("Kubernetes no longer has PodSecurityPolicy"),
    pod_security_configuration=Ignored("Pod Security is set for each namespace of a project"),
    **dict.fromkeys(("event_rate_limit", "admission_configuration"), NO_ADMISSION_FILE),
)
KUBELET = _service(
    "kubelet",
    cluster_domain=Value(f"{SERVICES}.kubelet.clusterDomain"),
    cluster_dns_server=Value(f"{SERVICES}.kubelet.clusterDNSServer"),
    infra_container_image=Value(f"{SERVICES}.kubelet.infraContainerImage"),
    fail_swap_on=Ignored("the preflight refuses a host that has swap", quiet=("true",)),
    generate_serving_certificate=Ignored("each kubelet always has one", quiet=("true", "false")),
)
#: Each service's key in the file, and in the spec.
SERVICE_KEYS = {
    "etcd": "etcd",
    "kube-api": "kubeAPI",
    "kube-controller": "kubeController",
    "scheduler": "scheduler",
    "kubelet": "kubelet",
    "kubeproxy": "kubeproxy",
}
AUTHENTICATION = Section(
    {
        "strategy": Value(f"{CONFIG}.authType"),
        "sans": Value(f"{API}.sans"),
        **dict.fromkeys(("webhook", "options"), Ignored("clients sign in with certificates or service accounts")),
    }
)
DRAIN_KEYS = {
    "force": "force",
    "ignore_daemonsets": "ignoreDaemonSets",
    "delete_local_data": "deleteLocalData",
    "grace_period": "gracePeriod",
    "timeout": "timeout",
}
INGRESS_KEYS = (
    *("extra_args", "extra_envs", "extra_volumes", "extra_volume_mounts", "dns_policy", "network_mode"),
    *("http_port", "https_port", "default_backend", "default_ingress_class"),
    *("default_http_backend_priority_class_name", "nginx_ingress_controller_priority_class_name"),
)
DNS_KEYS = ("upstreamnameservers", "reversecidrs", "stubdomains", "nodelocal", "linear_autoscaler_params")
PLUGINS = ("canal", "calico", "flannel", "weave", "aci")

TOP = Section(
    {
        "cluster_name": Value(),
        "kubernetes_version": Value(),
        "nodes": NODES,
        "hosts": replace(NODES, now="nodes"),
        "services": Section(
            {
                "etcd": ETCD,
                "kube-api": KUBE_API,
                "kube-controller": _service(
                    "kubeController",
                    cluster_cidr=Value(f"{SERVICES}.kubeController.clusterCIDR"),
                    service_cluster_ip_range=Value(f"{SERVICES}.kubeController.serviceClusterIPRange"),
                ),
                "scheduler": _service("scheduler"),
                "kubelet": KUBELET,
                "kubeproxy": _service("kubeproxy"),
            }
        ),
        "network": Section(
            {
                "plugin": Value(f"{CONFIG}.networkPlugin"),
                **dict.fromkeys(("mtu", *PLACEMENT), IN_THE_NETWORK),
                **{f"{plugin}_network_provider": IN_THE_NETWORK for plugin in PLUGINS},
            }
        ),
        "network_plugin": Value(f"{CONFIG}.networkPlugin", now="network.plugin"),
        "authentication": AUTHENTICATION,
        "auth": replace(AUTHENTICATION, now="authentication"),
        "auth_type": Value(f"{CONFIG}.authType", now="authentication.strategy"),
        "authorization": Section(dict.fromkeys(("mode", "options"), Ignored("RBAC is always on", quiet=("rbac",)))),
        **{key: rule for key, rule in SSH.items() if key not in ("ssh_key", "ssh_cert")},
        "bastion_host": Section(
            {
                **dict.fromkeys(("address", "port", "user"), Value()),
                **SSH,
                "ignore_proxy_env_vars": Ignored("SSH never goes through a proxy", quiet=("true", "false")),
            }
        ),
        "ingress": Section({"provider": Value(), **dict.fromkeys((*PLACEMENT, *INGRESS_KEYS), IN_THE_ADD_ON)}),
        "monitoring": Section(
            {
                "provider": Value(),
                **dict.fromkeys((*PLACEMENT, "replicas", "metrics_server_priority_class_name"), IN_THE_ADD_ON),
            }
        ),
        "dns": Section(
            {
                "provider": Ignored("every cluster has CoreDNS", quiet=("coredns",)),
                **dict.fromkeys((*PLACEMENT, *DNS_KEYS), IN_COREDNS),
            }
        ),
        "addons": FREE_TEXT,
        "addons_include": Value(),
        "addon_job_timeout": Ignored("add-ons are installed by helm, and tried until they work"),
        "private_registries": Section(
            {
                "url": Value(),
                "user": Value(),
                "password": FREE_TEXT,
                "is_default": Ignored("Kubernetes itself comes from binaries, and not from a registry"),
                "ecr_credential_plugin": Ignored("nodes sign in with a user and a password"),
            },
            is_list=True,
        ),
        "upgrade_strategy": Section(
            {
                "max_unavailable_worker": Value(f"{STRATEGY}.maxUnavailable"),
                "max_unavailable_controlplane": Ignored("the control plane goes one node at a time", quiet=("1",)),
                "drain": Value(f"{STRATEGY}.drain"),
                "node_drain_input": Section(
                    {key: Value(f"{STRATEGY}.nodeDrainInput.{name}") for key, name in DRAIN_KEYS.items()}
                ),
            }
        ),
        "system_images": Ignored("Kubernetes comes from the release's binaries, and each service takes an `image`"),
        "cloud_provider": Ignored("Kubernetes no longer has cloud providers built in, so install one as an add-on"),
        "prefix_path": Ignored("files go in /opt/moorage and /etc/moorage", quiet=("/",)),
        "win_prefix_path": NO_WINDOWS,
        "restore": Ignored("a restore is started from a snapshot's page"),
        "rotate_certificates": Ignored("certificates are rotated from the cluster's page"),
        "rotate_encryption_key": Ignored("the key that encrypts Secrets is never rotated"),
        **dict.fromkeys(("ignore_docker_version", "enable_cri_dockerd"), NO_DOCKER),
        **dict.fromkeys(("cri_dockerd_stream_server_address", "cri_dockerd_stream_server_port"), NO_DOCKER),
    }
)
