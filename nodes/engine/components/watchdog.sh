# Puts back the network that Moorage set up, whenever something else undoes it. It needs no console.
set -u
folder=/run/moorage
device=moorage.vxlan
results=/var/lib/cni/results
mkdir -p $folder

# The console reads this file, and reports each line once.
note() {
    echo "Restored $1"
    { tail -n 49 $folder/restored 2>/dev/null; echo "$(cut -d ' ' -f 1 /proc/uptime) $1"; } > $folder/restored.new
    mv $folder/restored.new $folder/restored
}

part() { echo "$(sort | cksum | tr -d ' ') $1"; }

# A checksum of each part of the network, with its name.
survey() {
    grep -F " $api_name" /etc/hosts | part "the API servers in /etc/hosts"
    grep -H . /proc/sys/net/ipv4/ip_forward /proc/sys/net/bridge/bridge-nf-call-iptables | part "the kernel's network settings"
    {
        ip -o address show dev $device | grep -w inet
        cat /sys/class/net/$device/flags /sys/class/net/$device/mtu
        ip -4 route show dev $device
        ip -4 route show exact "$services"
        ip -4 neighbour show dev $device nud permanent
        bridge fdb show dev $device
    } | part "the device $device and its routes"
    { nft list table ip moorage; iptables -w -S FORWARD | grep -F -e '-P ' -e " $pods "; } | part "the pod network's rules"
    [ ! -e /etc/moorage/links/routes.env ] || {
        ip -4 rule show table 8472
        ip -4 route show table 8472 | grep -vw ipsec0
        nft list table ip moorage-edge
    } | part "the routes to linked clusters"
} 2>/dev/null

# The console restarts the units itself after it has written their files.
is_being_changed() {
    [ -n "$(find /etc/moorage/network.* /etc/moorage/links -newermt '15 seconds ago' ! -newermt now 2>/dev/null)" ]
}

# The network is known to be right once its own units have run and changed nothing.
known=
keep_network() {
    before=$(survey)
    [ "$before" != "$known" ] && ! is_being_changed || return
    [ "$(systemctl is-active moorage-network)" != activating ] || return
    systemctl restart moorage-network || return
    [ ! -e /etc/moorage/links/routes.env ] || systemctl try-restart moorage-routes
    after=$(survey)
    [ "$after" != "$before" ] || known=$after
    ! is_being_changed || return
    echo "$after" | grep -vxF "$before" | while read -r _ name; do note "$name"; done
}

# A pod keeps its end of its veth pair when the bridge goes, and still knows the gateway by the old MAC address.
bridge_mac=
keep_bridge() {
    [ -e /etc/moorage/network.peers ] || return
    veths= loose=
    for veth in $(sed 's/.*"result":{//' $results/moorage-* 2>/dev/null | grep -oE 'veth[0-9a-f]{8}'); do
        [ -e "/sys/class/net/$veth" ] || continue
        veths=yes
        [ -e "/sys/class/net/$veth/master" ] || loose="$loose $veth"
    done
    [ -n "$veths" ] || return
    if [ -n "$loose" ] || [ -z "$(ip -4 route show dev cni0 exact "$gateway/24")" ]; then
        [ -e /sys/class/net/cni0 ] || ip link add cni0 ${bridge_mac:+address "$bridge_mac"} mtu "$mtu" type bridge
        ip link set cni0 up
        ip address replace "${gateway%.*}.1/24" dev cni0
        ip route replace "$gateway/24" dev cni0 proto kernel scope link src "${gateway%.*}.1"
        for veth in $loose; do ip link set "$veth" master cni0 && bridge link set dev "$veth" hairpin on; done
        note "the bridge cni0"
    fi
    read -r bridge_mac < /sys/class/net/cni0/address
}

lacks_host_ports() {
    grep -qs "$1" /run/cni/leases/moorage/* || return
    ! { nft list table ip cni_hostport; iptables -w -t nat -S CNI-HOSTPORT-DNAT; } 2>/dev/null | grep -q "$1"
}

# The plug-in is called again with what containerd recorded of its first call.
keep_host_ports() {
    for file in $(grep -lsF '"portMappings":[{' $results/moorage-*); do
        id=${file#"$results"/moorage-} && id=${id%-eth0}
        # A pod that is stopping loses its ports just before its address.
        lacks_host_ports "$id" && sleep 2 && lacks_host_ports "$id" || continue
        sed 's/"capabilityArgs":{/"runtimeConfig":{/; s/"result":{/"prevResult":{/
            s/^{/{"cniVersion":"1.0.0","name":"moorage","type":"portmap",/' "$file" |
            CNI_COMMAND=ADD CNI_CONTAINERID=$id CNI_IFNAME=eth0 CNI_NETNS=none CNI_PATH=/opt/cni/bin \
                /opt/cni/bin/portmap >/dev/null && note "the rules of host ports"
    done
}

# Restarts a unit whose own rules are gone. One that is slow to write them gets twice as long each time.
keep_rules() {
    unit=$1 name=$2 delay=$folder/$1.delay
    shift 2
    if "$@" 2>/dev/null; then
        if [ -e "$delay" ]; then rm "$delay" && note "$name"; fi
    elif started=$(stat -c %Y "/run/systemd/units/invocation:$unit.service" 2>/dev/null); then
        seconds=$(cat "$delay" 2>/dev/null || echo 15)
        [ $(($(date +%s) - started)) -ge "$seconds" ] || return
        echo $((seconds < 600 ? seconds * 2 : seconds)) > "$delay"
        systemctl try-restart "$unit"
    fi
}

jumps() { nft list chain ip "$1" "$2" | grep -q jump; }
has_service_rules() { ! grep -q '"mode": "nftables"' /etc/moorage/kube-proxy.json || jumps kube-proxy nat-prerouting; }
has_policy_rules() {
    jumps kube-router-filter-ipv4 KUBE-ROUTER-FORWARD && nft list chain ip kube-router-filter-ipv4 moorage-forward | grep -q drop
}
has_tunnel_routes() { [ ! -e /sys/class/net/ipsec0 ] || ip -4 route show table 8472 | grep -qw ipsec0; }

keep_redirect() {
    [ -e /etc/moorage/balancer.nft ] && systemctl is-active --quiet moorage-keepalived || return
    nft list table ip moorage-balancer 2>/dev/null | grep -q dnat && return
    nft -f /etc/moorage/balancer.nft && note "the load balancer's rules"
}

# In a subshell first, since a damaged file would end this script.
has_settings() { (. /etc/moorage/network.env && : "$api_name$services$pods$gateway$mtu") 2>/dev/null; }

while sleep 10; do
    [ ! -e $folder/pause ] && has_settings || continue
    . /etc/moorage/network.env
    keep_network
    keep_bridge
    keep_rules moorage-policy "the rules of NetworkPolicies" has_policy_rules
    keep_rules kube-proxy "the rules of Services" has_service_rules
    keep_rules moorage-tunnels "the routes through the tunnels" has_tunnel_routes
    keep_host_ports
    keep_redirect
done
