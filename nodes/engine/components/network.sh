# Runs at boot and whenever the peers change. Each line can run twice.
set -eu
. /etc/moorage/network.env
device=moorage.vxlan

# Written in place, since /etc/hosts may be a mount.
others=$(grep -vF " $api_name" /etc/hosts || true)
hosts=$(echo "$others"; for server in $api_servers; do echo "$server $api_name"; done)
[ "$hosts" = "$(cat /etc/hosts)" ] || echo "$hosts" > /etc/hosts

echo 1 > /proc/sys/net/ipv4/ip_forward

# A Service's answer from a pod on the same bridge must pass through netfilter again. A container cannot
# load the module for that, so there such calls are masqueraded, which sends the answer by way of the host.
if [ -e /proc/sys/net/bridge ] || modprobe br_netfilter 2>/dev/null; then
    echo 1 > /proc/sys/net/bridge/bridge-nf-call-iptables
    same_bridge=
else
    same_bridge="ct status dnat iifname cni0 oifname cni0 masquerade"
fi

# With another pod network, all that is left is a way to Services for a host that has no default route.
if [ ! -e /etc/moorage/network.peers ]; then
    own=$(ip -o -4 address show to "$address/32" | cut -d ' ' -f 2 | head -n 1)
    [ -n "$(ip -4 route show default)" ] || ip route replace "$services" dev "$own" scope link src "$address"
    exit
fi

[ -e /sys/class/net/$device ] ||
    ip link add $device address "$mac" type vxlan id 1 local "$address" dstport 8472 nolearning
ip link set $device mtu "$mtu" up
ip address replace "$gateway/32" dev $device
# A host with no default route could not otherwise begin a connection to a Service.
ip route replace "$services" dev $device scope link src "$gateway"

while read -r subnet peer_mac peer_address; do
    echo "fdb replace $peer_mac dev $device dst $peer_address self permanent"
done < /etc/moorage/network.peers | bridge -batch -
while read -r subnet peer_mac peer_address; do
    echo "neighbour replace ${subnet%/*} lladdr $peer_mac dev $device nud permanent"
    echo "route replace $subnet via ${subnet%/*} dev $device onlink"
done < /etc/moorage/network.peers | ip -batch -

ip -4 neighbour show dev $device nud permanent | while read -r peer_gateway _ peer_mac _; do
    grep -qF " $peer_mac " /etc/moorage/network.peers && continue
    ip route flush via "$peer_gateway" dev $device
    bridge fdb delete "$peer_mac" dev $device self || true
    ip neighbour delete "$peer_gateway" dev $device
done

# Docker and ufw drop forwarded traffic by policy, which no rule in a table of ours could undo. Docker may start later.
if iptables -w -S FORWARD 2>/dev/null | grep -q '^-P FORWARD DROP' || { command -v dockerd && command -v iptables; } >/dev/null; then
    for side in -s -d; do
        iptables -w -C FORWARD $side "$pods" -j ACCEPT 2>/dev/null || iptables -w -I FORWARD $side "$pods" -j ACCEPT
    done
fi

nft -f - <<RULES
table ip moorage
flush table ip moorage
table ip moorage {
    chain postrouting {
        type nat hook postrouting priority srcnat + 1
        ip saddr $pods ip daddr != $pods masquerade fully-random
        $same_bridge
    }
}
RULES
