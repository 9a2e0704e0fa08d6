# The host's operating system, and the updates that its package lists know of. It changes nothing.
set +e
echo "name $(. /etc/os-release && echo "$PRETTY_NAME")"
echo "kernel $(uname -r)"
echo "boot $(cat /proc/sys/kernel/random/boot_id)"
[ ! -e /run/reboot-required ] || echo "reboot yes"
if ! systemd-detect-virt --container --quiet; then
    newest=$(ls /boot/vmlinuz-[0-9]* | grep -v rescue | sort -V | tail -n 1)
    # A machine that is booted from outside has no file for its kernel, and a reboot would not change that.
    [ ! -e "/boot/vmlinuz-$(uname -r)" ] || [ "$newest" = "/boot/vmlinuz-$(uname -r)" ] || echo "reboot yes"
fi 2>/dev/null
if command -v apt-get >/dev/null; then
    echo "packager apt"
    updates=$(timeout 60 apt-get --simulate --with-new-pkgs upgrade) && echo "counted yes"
    echo "$updates" | sed -nE 's/^Inst (\S+) .*/update \1/p'
    stat -c 'listed %Z' /var/lib/apt/lists/*Packages* /var/lib/apt/periodic/update-success-stamp
elif command -v dnf >/dev/null; then
    echo "packager dnf"
    updates=$(timeout 60 dnf --quiet --cacheonly repoquery --upgrades --queryformat 'update %{name}\n') && echo "counted yes"
    echo "$updates"
    stat -c 'listed %Y' /var/cache/dnf/*/repodata/repomd.xml /var/cache/libdnf5/*/repodata/repomd.xml
    dnf --quiet --cacheonly needs-restarting --reboothint | grep -q 'Reboot is required' && echo "reboot yes"
fi 2>/dev/null
exit 0
