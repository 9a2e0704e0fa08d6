# Looks at the Kubernetes on this host, and changes nothing. Each line is a name, and a value in base64.
set +e
fact() { printf '%s ' "$1"; head -c 300000 | base64 -w 0; echo; }
network=$(readlink /proc/1/ns/net)

for comm in $(grep -lsxE 'etcd|kube-(apiserver|controller|scheduler|proxy)|kubelet|dockerd' /proc/[0-9]*/comm); do
    process=${comm%/comm}
    pid=${process##*/}
    # A pod with a network of its own may run any of these.
    [ "$(readlink $process/ns/net)" = "$network" ] || continue
    fact $pid.name < $comm
    fact $pid.words < $process/cmdline
    fact $pid.environment < $process/environ
    # Not as root, since the program may be a pod's.
    timeout 30 setpriv --reuid=65534 --regid=65534 --clear-groups /proc/self/fd/3 --version 3<$process/exe 2>&1 </dev/null |
        fact $pid.version
    [ $process/root -ef / ] || continue
    unit=$(grep -oE '[^/]+\.service$' $process/cgroup | tail -n 1)
    echo "$unit" | fact $pid.unit
    [ -n "$unit" ] || continue
    for file in $(systemctl show --property=DropInPaths --value "$unit"); do
        grep -lE '^\s*(ExecStart|Environment)' "$file"
    done | fact $pid.drop_ins
done

fact boot < /proc/sys/kernel/random/boot_id
uname -n | fact hostname
head -c 300 /etc/moorage/owner 2>/dev/null | fact owner
ip -o -4 address show | tr -s ' ' | cut -d ' ' -f 4 | cut -d / -f 1 | fact addresses
for program in ip tar setpriv iptables ipset nft docker; do command -v $program >/dev/null && echo $program; done | fact programs
for path in /var/lib/moorage-takeover /etc/moorage/links /etc/moorage/network.peers \
    /etc/systemd/system/moorage-policy.service /etc/containerd/certs.d /etc/docker/certs.d; do
    [ -z "$(find $path -type f 2>/dev/null | head -n 1)" ] || echo $path
done | fact present
df -Pk /var/lib /opt | tail -n +2 | tr -s ' ' | cut -d ' ' -f 4 | fact free
cat /etc/docker/daemon.json 2>/dev/null | fact docker
cat /etc/moorage/keepalived.conf 2>/dev/null | fact keepalived

process=/proc/$(systemctl show --property=MainPID --value containerd)
if [ -e $process/exe ]; then
    fact containerd.words < $process/cmdline
    fact containerd.environment < $process/environ
    systemctl show --property=KillMode --value containerd | fact containerd.kill_mode
    settings=$(tr '\0=' '\n\n' < $process/cmdline | grep -A 1 -xE -- '--config|-c' | tail -n 1)
    $process/exe ${settings:+--config "$settings"} config dump 2>/dev/null | fact containerd.effective
    $process/exe config default 2>/dev/null | fact containerd.default
    $process/exe --version | fact containerd.version
fi
exit 0
