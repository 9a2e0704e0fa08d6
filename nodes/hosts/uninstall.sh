# Takes Kubernetes off this host, with its pods and all that they stored here. containerd and its images stay.
# Each line can run twice.
set -eu
units="kubelet kube-proxy kube-scheduler kube-controller-manager kube-apiserver etcd moorage-network"
data="/var/lib/kubelet /var/lib/etcd /var/log/pods /var/log/containers"
socket=$(sed -nE 's|.*"containerRuntimeEndpoint": "unix://(.*)".*|\1|p' /etc/moorage/kubelet.json 2>/dev/null || true)
ctr="ctr --address ${socket:-/run/containerd/containerd.sock} --namespace k8s.io"

for unit in $units; do
    [ -e "/etc/systemd/system/$unit.service" ] || continue
    # An API server waits a minute for its watchers to leave, and nothing of this cluster is worth the wait.
    systemctl disable --quiet --no-reload "$unit"
    systemctl stop --no-block "$unit"
    systemctl kill --signal=KILL "$unit" 2>/dev/null || true
    systemctl stop "$unit"
    systemctl reset-failed "$unit" 2>/dev/null || true
done

if [ -e /etc/moorage/kubelet.json ]; then
    systemctl start containerd
    for task in $($ctr tasks list --quiet); do $ctr tasks delete --force "$task" >/dev/null 2>&1 || true; done
    for container in $($ctr containers list --quiet); do $ctr containers delete "$container"; done
    # A pod's shim can outlive its last container.
    for process in $(grep -lsx containerd-shim /proc/[0-9]*/comm | cut -d / -f 3); do
        if grep -qsxzF k8s.io "/proc/$process/cmdline"; then kill -KILL "$process" || true; fi
    done
    systemctl stop kubepods.slice 2>/dev/null || true
fi

mounts() { cut -d ' ' -f 2 /proc/mounts | grep -E '^(/var/lib/kubelet/|/run/netns/cni-|/run/containerd/io.containerd.grpc.v1.cri/)' | sort -r; }
mounts | while read -r mount; do umount --lazy "$(env printf %b "$(echo "$mount" | sed 's/\\/\\0/g')")" || true; done
# Deleting through a mount would reach into a volume that is not ours.
if [ -n "$(mounts)" ]; then
    echo "These cannot be unmounted: $(mounts)" >&2
    exit 1
fi
for folder in $data; do
    [ ! -d "$folder" ] || find "$folder/" -xdev -mindepth 1 ! -name lost+found -delete
done

for device in moorage.vxlan cni0; do ip link delete $device 2>/dev/null || true; done
for table in "ip moorage" "ip kube-proxy" "ip6 kube-proxy" "ip cni_hostport"; do nft delete table $table 2>/dev/null || true; done
for tool in iptables ip6tables; do
    rules=$($tool-save 2>/dev/null) || continue
    ours='KUBE-FIREWALL|KUBE-KUBELET-CANARY|KUBE-IPTABLES-HINT|CNI-HOSTPORT-|CNI-DN-'
    if echo "$rules" | grep -qE "$ours"; then echo "$rules" | grep -vE "$ours" | $tool-restore; fi
done
# Written in place, since /etc/hosts may be a mount.
if grep -q ' kubernetes-api.moorage.internal$' /etc/hosts; then
    others=$(grep -v ' kubernetes-api.moorage.internal$' /etc/hosts || true)
    echo "$others" > /etc/hosts
fi

for unit in $units; do rm -f "/etc/systemd/system/$unit.service"; done
if [ -e /etc/moorage/network.env ]; then
    for plugin in bridge host-local loopback portmap; do rm -f "/opt/cni/bin/$plugin"; done
fi
rm -rf /opt/moorage /etc/cni/net.d/10-moorage.conflist /run/cni/leases /var/lib/cni/results/moorage-* /run/netns/cni-*
if [ -e /etc/systemd/system/containerd.service.d/moorage.conf ]; then
    rm /etc/systemd/system/containerd.service.d/moorage.conf
    systemctl daemon-reload
    systemctl restart containerd
fi
systemctl daemon-reload
# Last, since it says whose host this is.
rm -rf /etc/moorage
