# Restores this member of etcd from a snapshot beside this script, with no console. Moorage writes the lines above.
#
#     sh restore.sh FILE [MEMBER...]
#
# Stop etcd and the control plane on every host first. Give every member the same arguments, and start none of them
# until all are done. If some members are lost, name those that are left.
set -eu
umask 077
fail() { echo "$* Nothing was changed." >&2; exit 1; }

[ $# -gt 0 ] || fail "Name one of these snapshots: $(cd "$folder" && echo *.db)."
snapshot=${1##*/}
shift
[ -f "$folder/$snapshot" ] || fail "There is no $snapshot. This host has: $(cd "$folder" && echo *.db)."

names=$(for member in $members; do echo "${member%%=*}"; done)
for wanted; do
    echo "$names" | grep -qxF -- "$wanted" || fail "$wanted is not a member. These are:" $names.
done
cluster= peer=
for member in $members; do
    case " ${*:-${member%%=*}} " in *" ${member%%=*} "*) cluster=${cluster:+$cluster,}$member ;; *) continue ;; esac
    [ "${member%%=*}" != "$name" ] || peer=${member#*=}
done
[ -n "$peer" ] || fail "This host, $name, must be among the members that you name."

for unit in etcd kube-apiserver; do
    case $(systemctl is-active $unit || true) in
        active | activating | deactivating) fail "$unit is running. Stop it first, on every host." ;;
    esac
done

staged=$data/restored-by-hand
rm -rf "$staged"
trap 'rm -rf "$staged"' EXIT
# Members that were given different snapshots get different tokens, and so refuse each other.
"$restorer" snapshot restore "$folder/$snapshot" --name="$name" --data-dir="$staged" --initial-cluster="$cluster" \
    --initial-advertise-peer-urls="$peer" --initial-cluster-token="$snapshot" $options ||
    fail "$snapshot cannot be restored. Try an older one."
if [ -d "$data/member" ]; then
    aside=$(mktemp -d "$data/before-restore-XXXXXXXX")
    mv -T "$data/member" "$aside"
    echo "The earlier data is in $aside."
fi
mv -T "$staged/member" "$data/member"
echo "Restored $name from $snapshot. Start etcd once every member is restored."
