# Takes what Moorage installed off this host, with its pods and all that they stored here. The host's own containerd
# stays, with its images. Each line can run twice.
set -eu
PATH=/opt/moorage/bin:$PATH
folder=/etc/systemd/system
# The host's owner may since have put a Kubernetes or an etcd of their own on it.
ours() { grep -qs 'installed by Moorage' "$folder/$1.service"; }

mounts_below() {
    cut -d ' ' -f 2 /proc/mounts | sed 's/\\/\\0/g' | sort -r | while read -r escaped; do
        mount=$(printf %b "$escaped")
        case $mount in "$1"*) echo "$mount" ;; esac
    done
}

unmount_below() {
    mounts_below "$1" | while IFS= read -r mount; do umount --lazy "$mount" || true; done
    [ -z "$(mounts_below "$1")" ] || { echo "These cannot be unmounted: $(mounts_below "$1")" >&2; exit 1; }
}

# Deleting through a mount would reach into a volume, which is not ours. Mounts are listed by their real paths.
empty() {
    [ -d "$1" ] || return 0
    real=$(readlink -f "$1")
    unmount_below "$real/"
    find "$real" -xdev -mindepth 1 ! -name lost+found -delete
}

# First, or it would put back what follows.
systemctl stop moorage-watchdog 2>/dev/null || true
[ ! -e /etc/moorage/links/remove.sh ] || sh /etc/moorage/links/remove.sh

units=
# These stop in their own time, since they tell their peers and take back their address.
for unit in moorage-keepalived moorage-haproxy; do
    [ -e $folder/$unit.service ] || continue
    units="$units $unit"
    systemctl disable --quiet --no-reload $unit
    systemctl stop $unit
    systemctl reset-failed $unit 2>/dev/null || true
done
nft delete table ip moorage-balancer 2>/dev/null || true

for unit in kubelet kube-proxy kube-scheduler kube-controller-manager kube-apiserver etcd moorage-network \
    moorage-policy moorage-resolvers moorage-watchdog; do
    ours $unit || continue
    units="$units $unit"
    # An API server waits a minute for its watchers to leave, and nothing of this cluster is worth the wait.
    systemctl disable --quiet --no-reload $unit
    systemctl stop --no-block $unit
    systemctl kill --signal=KILL $unit 2>/dev/null || true
    systemctl stop $unit
    systemctl reset-failed $unit 2>/dev/null || true
done

if ours moorage-policy; then nft delete table ip kube-router-filter-ipv4 2>/dev/null || true; fi
if ours etcd; then empty /var/lib/etcd; fi

if ours kubelet; then
    socket=$(sed -nE 's|.*"containerRuntimeEndpoint": "unix://(.*)".*|\1|p' /etc/moorage/kubelet.json 2>/dev/null || true)
    ctr="ctr --address ${socket:-/run/containerd/containerd.sock} --namespace k8s.io"
    systemctl start containerd || true
    for task in $($ctr tasks list --quiet); do $ctr tasks delete --force "$task" >/dev/null 2>&1 || true; done
    for container in $($ctr containers list --quiet); do $ctr containers delete "$container"; done
    # A pod's shim can outlive its last container.
    for process in $(grep -lsx containerd-shim /proc/[0-9]*/comm | cut -d / -f 3); do
        if grep -qsxzF k8s.io "/proc/$process/cmdline"; then kill -KILL "$process" || true; fi
    done
    systemctl stop kubepods.slice 2>/dev/null || true
    unmount_below /run/netns/cni-
    unmount_below /run/containerd/io.containerd.grpc.v1.cri/
    rm -f /run/netns/cni-* /var/lib/cni/results/moorage-*
    for data in /var/lib/kubelet /var/log/pods /var/log/containers /var/lib/moorage-volumes; do empty $data; done
    rmdir /var/lib/moorage-volumes 2>/dev/null || true

    ip link delete cni0 2>/dev/null || true
    for table in "ip kube-proxy" "ip6 kube-proxy" "ip cni_hostport"; do nft delete table $table 2>/dev/null || true; done
    chains='KUBE-|CNI-HOSTPORT-|CNI-DN-'
    for tool in iptables ip6tables; do
        rules=$($tool-save 2>/dev/null) || continue
        if echo "$rules" | grep -qE "$chains"; then echo "$rules" | grep -vE "$chains" | $tool-restore; fi
    done
fi

if ours moorage-network; then
    . /etc/moorage/network.env
    ip link delete moorage.vxlan 2>/dev/null || true
    ip route delete "$services" scope link 2>/dev/null || true
    nft delete table ip moorage 2>/dev/null || true
    for side in -s -d; do iptables -w -D FORWARD $side "$pods" -j ACCEPT 2>/dev/null || true; done
    # Written in place, since /etc/hosts may be a mount.
    others=$(grep -vF " $api_name" /etc/hosts || true)
    echo "$others" > /etc/hosts
    for plugin in bridge host-local loopback portmap; do rm -f /opt/cni/bin/$plugin; done
    rm -rf /etc/cni/net.d/10-moorage.conflist /run/cni/leases
fi

for plugin in /opt/moorage/cni-before/*; do
    [ ! -e "$plugin" ] || mv "$plugin" /opt/cni/bin/
done

if ours containerd; then
    systemctl disable --quiet --now containerd
    for data in /var/lib/containerd /run/containerd; do empty $data; done
    rm -rf $folder/containerd.service.d/moorage.conf
    units="$units containerd"
fi

# What a takeover left has the cluster's keys too.
if [ -d /var/lib/moorage-takeover ]; then
    empty /etc/kubernetes
    rm -f $folder/containerd.service.d/inherited.conf
    rm -rf /var/lib/moorage-takeover
fi

for unit in $units; do rm "$folder/$unit.service"; done
if [ -e $folder/containerd.service.d/moorage.conf ]; then
    rm $folder/containerd.service.d/moorage.conf
    systemctl daemon-reload
    systemctl restart containerd
fi
systemctl daemon-reload
# The mark that says whose host this is goes last.
rm -rf /run/moorage /var/log/moorage /opt/moorage /etc/moorage
