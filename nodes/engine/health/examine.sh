# Looks, and changes nothing. nodes/values/health/facts.py reads its lines by their first word.
set +e
tag() { sed "s|^|$1 |"; }
errors='error|fatal|fail|panic|cannot|unable|invalid|denied|unknown|killed|status=|^[EF][0-9]{4} '

# These can each wait for seconds, so they run beside the rest. Each prints one short line, which cannot be split.
if command -v bash >/dev/null; then
    for target in $targets; do
        {
            timeout 3 bash -c ": </dev/tcp/${target%:*}/${target#*:}" 2>/dev/null
            case $? in 0) ;; 124) echo "unreachable $target time out" ;; *) echo "unreachable $target are refused" ;; esac
        } &
    done
    {
        timeout 5 bash -c 'exec 3<>/dev/tcp/127.0.0.1/10248 && printf "GET /healthz HTTP/1.0\r\n\r\n" >&3 && read -r _ <&3' 2>/dev/null
        [ $? != 124 ] || echo "frozen kubelet"
    } &
fi

report=$(
    now=$(date +%s)
    echo "clock $(date +%s.%N)"
    read -r uptime _ < /proc/uptime && echo "uptime $uptime"
    read -r boot < /proc/sys/kernel/random/boot_id && echo "boot $boot"
    [ ! -e /run/moorage/pause ] || echo "paused yes"
    [ ! -d /var/lib/etcd/member ] || echo "etcd-data yes"
    for program in $programs; do command -v "$program" >/dev/null || echo "missing $program"; done
    getent protocols tcp >/dev/null || echo "missing /etc/protocols"

    shown=$(systemctl show -p Id,ActiveState,SubState,UnitFileState,NRestarts,MainPID,MemoryMax,DropInPaths $units)
    echo "$shown" | tag unit
    (cd /run/systemd/units && stat -c 'started %.3Y %n' $(printf 'invocation:%s.service ' $units))
    printf '%s\n\n' "$shown" | while IFS== read -r key value; do
        case $key in
        Id) unit=${value%.service} ;;
        ActiveState) state=$value ;;
        NRestarts) restarts=$value ;;
        MainPID) pid=$value ;;
        '')
            read -r _ _ process _ < "/proc/$pid/stat" && [ "$process" = T ] && echo "frozen $unit"
            if [ "$state" = active ]; then
                [ "$restarts" != 0 ] || continue
                [ $((now - $(stat -c %Y "/run/systemd/units/invocation:$unit.service"))) -lt 120 ] || continue
            fi
            # Without the lines of a usage text, which are indented.
            journalctl --unit="$unit" --since=-2min -n 2000 -o cat | grep -iE "$errors" | grep -v '^\s' | tail -n 8 |
                cut -c 1-600 | tag "journal:$unit"
            dmesg | grep 'oom-kill:' | grep -F "/$unit.service," | tail -n 1 | cut -c 1-900 | tag oom
            ;;
        esac
    done

    stat -L -c 'file %s %a %.3Z %n' $files $binaries $(for stem in $certificates; do echo "$stem.key"; done)
    sha256sum $files </dev/null | tag sum
    grep -L 'installed by Moorage' $unit_files </dev/null | tag unmarked
    for stem in $certificates; do
        echo "certificate $stem $(sed -n '/^-----END/q; /^-----/!p' "$stem.crt" | tr -d '\r\n' | cut -c 1-8000)"
    done
    grep -l 'PRIVATE KEY' $(for stem in $certificates; do echo "$stem.key"; done) </dev/null | tag key
    if [ -n "$ctr" ] && images=$(eval "timeout 5 $ctr images list --quiet"); then
        echo "images listed"
        echo "$images" | grep -xF "$wanted_images" | tag image
    fi

    for folder in / /var/lib/etcd /var/lib/containerd /var/lib/kubelet /var/log; do
        stat -f -c 'disk %i %S %b %a %c %d %n' $folder && [ ! -w $folder ] && echo "read-only $folder"
    done
    sed -nE 's/^ *[0-9]+: [0-9A-F]+:(094B|094C|192B) [0-9A-F:]+ 0A .*/listening \1/p' /proc/net/tcp /proc/net/tcp6
    [ ! -d /var/lib/etcd/member ] ||
        journalctl --unit=etcd --since=-3min -n 5000 -o cat | grep 'slow fdatasync' | tail -n 5 | cut -c 1-600 | tag slow
    tag restored < /run/moorage/restored
) 2>/dev/null
wait
echo "$report"
