# Lets a new pod's connections through once kube-router's rules lead to its chain. kube-router's own set of protected
# pods will not do, since it is filled a moment before those rules are written.
set -u
table="ip kube-router-filter-ipv4"
guarded=unknown last= tries=0
while sleep 0.25; do
    leased=
    for lease in /run/cni/leases/moorage/*.*.*.*; do [ ! -e "$lease" ] || leased="$leased${leased:+,}${lease##*/}"; done
    [ "$leased" = "$last" ] && tries=$((tries + 1)) || last=$leased tries=0
    # An address may stay without a pod, so it is asked for less often after a while.
    [ "$leased" != "$guarded" ] && { [ $tries -lt 40 ] || [ $((tries % 8)) = 0 ]; } || continue
    rules=$(nft list chain $table KUBE-ROUTER-FORWARD 2>/dev/null) || continue
    found=
    for address in $(echo "$leased" | tr , ' '); do
        case $rules in *"ip daddr $address "*) found="$found${found:+,}$address" ;; esac
    done
    [ "$found" != "$guarded" ] || continue
    nft "flush set $table moorage-guarded${found:+; add element $table moorage-guarded { $found \}}" && guarded=$found
done
