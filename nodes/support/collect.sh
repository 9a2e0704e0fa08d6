# Prints each file of a host's part of a support bundle, after a line with its name. It names all that it reads, and
# none of that holds a key.
set +e
file() { printf '\n%s %s\n' "$marker" "$1"; }
show() { echo "\$ $*"; timeout 10 "$@" 2>&1 | head -c 1000000; echo; }

file system.txt
show cat /etc/os-release; show uname -a; show date; show cat /proc/uptime /proc/loadavg /proc/meminfo /proc/swaps
show df -hl -x overlay -x tmpfs; show df -il -x overlay -x tmpfs; show systemctl --failed --no-pager
file network.txt
show ip -details address; show ip route show table all; show ip rule; show ip neighbour; show ss -tulpn
show cat /etc/hosts /etc/resolv.conf
file nftables.txt
show nft list ruleset
file kernel.log
systemd-detect-virt --container --quiet && echo "It shares its machine's kernel." || dmesg --ctime | tail -n 1000
for unit in $units; do
    file "units/$unit.txt"
    show systemctl show -p ActiveState,SubState,Result,NRestarts,ActiveEnterTimestamp,UnitFileState,DropInPaths "$unit"
    ! grep -qs 'installed by Moorage' "/etc/systemd/system/$unit.service" || show cat "/etc/systemd/system/$unit.service"
    file "logs/$unit.log"
    timeout 10 journalctl --unit="$unit" --lines=2000 --output=short-iso --no-hostname 2>&1 | cut -c 1-4000 | tail -c 1000000
done
for name in kubelet.json kube-proxy.json network.env network.peers; do
    [ ! -e /etc/moorage/$name ] || { file "settings/$name"; head -c 1000000 /etc/moorage/$name; }
done
