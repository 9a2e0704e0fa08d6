# Takes the links off this host. strongSwan's packages stay. Each line can run twice.
set -eu
for unit in moorage-tunnels moorage-ipsec moorage-routes; do
    [ -e /etc/systemd/system/$unit.service ] || continue
    systemctl disable --quiet --now $unit
    systemctl reset-failed $unit 2>/dev/null || true
    rm /etc/systemd/system/$unit.service
done
systemctl daemon-reload
nft delete table ip moorage-edge 2>/dev/null || true
ip -4 rule delete table 8472 2>/dev/null || true
ip -4 route flush table 8472 2>/dev/null || true
rm -rf /etc/swanctl/moorage /etc/strongswan.d/moorage /etc/moorage/links
