# Dials each tunnel that is down, for ever: strongSwan itself gives up on a peer that has once refused it.
set -eu
. /etc/moorage/links/routes.env
. /etc/moorage/links/keeper.env
export SWANCTL_DIR=/etc/swanctl/moorage
cd /run/moorage-tunnels

load() {
    {
        for address in $anchors; do echo "address replace $address/32 dev ipsec0"; done
        for range in $linked; do echo "route replace $range dev ipsec0 src $source table 8472"; done
    } | ip -batch -
    swanctl --load-all --clear --noprompt >/dev/null
    swanctl --list-sas | sed -nE 's/^(t[-0-9a-f]+): #([0-9]+),.*/\1 \2/p' | while read -r connection id; do
        case " $connections " in *" $connection "*) ;; *) swanctl --terminate --force --ike-id "$id" || true ;; esac
    done
}

# What the last try said stays, for the console to read.
dial() {
    flock --nonblock 9 || return 0
    swanctl --initiate --ike "$1" --child "${1%-*}" --timeout 40 >"$1.new" 2>&1 || true
    mv "$1.new" "$1.log"
}

loaded=
while :; do
    # The device is new each time that strongSwan has started.
    device=$(cat /sys/class/net/ipsec0/ifindex)
    [ "$device" = "$loaded" ] || load
    loaded=$device
    tunnels=$(swanctl --list-sas 2>/dev/null | grep ', INSTALLED,' || true)
    for connection in $connections; do
        case $tunnels in
        *" ${connection%-*}: "*) rm -f "$connection.log" ;;
        *) dial "$connection" 9>"$connection.lock" & ;;
        esac
    done
    # Uneven, so that two ends that dialled at the same moment do not keep doing so.
    sleep "3.$(shuf -i 100-999 -n 1)"
done
