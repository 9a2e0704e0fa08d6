folder=/etc/systemd/system
for unit in moorage-watchdog kube-proxy kubelet kube-scheduler kube-controller-manager kube-apiserver etcd moorage-network; do
    grep -qs 'installed by Moorage' $folder/$unit.service || continue
    systemctl disable --quiet --no-reload $unit
    timeout 20 systemctl stop $unit || systemctl kill --signal=KILL $unit || true
    systemctl stop $unit
    systemctl reset-failed $unit 2>/dev/null || true
    rm $folder/$unit.service
done
if [ -e /etc/moorage/network.env ]; then
    . /etc/moorage/network.env
    grep -qxF "$services" $keep/routes || ip route delete "$services" scope link 2>/dev/null || true
    # Written in place, since /etc/hosts may be a mount.
    others=$(grep -vF " $api_name" /etc/hosts || true)
    echo "$others" > /etc/hosts
    for plugin in bridge host-local loopback portmap; do
        [ -e /opt/moorage/cni-before/$plugin ] && cp -a --remove-destination /opt/moorage/cni-before/$plugin /opt/cni/bin/ ||
            rm -f /opt/cni/bin/$plugin
    done
fi
# The old etcd may not run as root.
[ ! -d /var/lib/etcd ] || chown -R --reference=/var/lib/etcd /var/lib/etcd
if [ -e $folder/containerd.service.d/moorage.conf ]; then
    rm $folder/containerd.service.d/moorage.conf
    systemctl daemon-reload
    systemctl restart containerd
fi
tar -x -C / -f $keep/replaced.tar
systemctl daemon-reload
