# Runs at boot and whenever the links change. Each line can run twice.
set -eu
. /etc/moorage/links/routes.env
table=8472

# A table of our own leaves the owner's routes alone. systemd-networkd removes any rule that is not the kernel's.
[ -n "$(ip -4 rule show table $table)" ] || ip -4 rule add priority 219 table $table protocol kernel

# With no way through a tunnel, nothing for a linked range may leave by the default route, unencrypted.
for range in $linked; do
    echo "route replace unreachable $range table $table metric 4096"
    [ -z "$gateway" ] || echo "route replace $range via $gateway dev moorage.vxlan onlink src $source table $table"
done | ip -batch -

ip -4 route show table $table type unreachable | while read -r _ range _; do
    case " $linked " in *" $range "* | *" $range/32 "*) ;; *) ip route flush exact "$range" table $table ;; esac
done
[ -n "$gateway" ] || ip route flush dev moorage.vxlan table $table

# The first mapping of a connection stands, so mapping its source to itself forestalls every masquerade.
# 0x4000 is how kube-proxy asks for one.
own="{ $(echo "$own" | tr ' ' ,) }" linked="{ $(echo "$linked" | tr ' ' ,) }"
nft -f - <<RULES
table ip moorage-edge
delete table ip moorage-edge
table ip moorage-edge {
    chain postrouting {
        type nat hook postrouting priority srcnat - 1
        ip saddr $own ip daddr $linked snat to ip saddr
        ip saddr $linked ip daddr $own meta mark set meta mark & 0xffffbfff snat to ip saddr
    }
    chain forward {
        type filter hook forward priority mangle
        ip daddr $linked tcp flags syn tcp option maxseg size set rt mtu
        ip saddr $linked tcp flags syn tcp option maxseg size set rt mtu
    }
}
RULES
