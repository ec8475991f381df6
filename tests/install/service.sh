# shellcheck shell=bash
# In a guest under systemd, in a directory with the packages.
set -euo pipefail
trap 'echo "line $LINENO failed"; journalctl -u iolensd --no-pager | tail -30' ERR

property() { systemctl show iolensd --value -p "$1"; }
field() { python3 -c "import json, sys; answer = json.load(sys.stdin); print($1)"; }
reads() { iolens report -e block --where device=nullb0 --since 1h --sort "$1" --format json; }
# Emulated and held to half a CPU, the daemon may not read its history in time for one question.
has_all_reads() { [[ $(reads op | field 'answer["count"]') == 300 ]]; }
export -f field reads has_all_reads
await() { timeout 300 bash -c "until $1; do sleep 0.5; done"; }

rm -f /usr/sbin/policy-rc.d # with which an image forbids services to start
modprobe null_blk
chgrp disk /dev/nullb0
chmod g+r /dev/nullb0
sysctl -q kernel.perf_event_paranoid=3 kernel.kptr_restrict=1
dpkg --no-triggers -i ./*.deb >/dev/null
[[ $(property ActiveState) == active && $(systemctl is-enabled iolensd) == enabled ]]

iolens status
[[ $(iolens status --format json | field '[s for s in answer["sources"] if not s["on"]] + answer["warnings"]') == '[]' ]]
[[ $(stat -c %G:%a /run/iolens/iolensd.sock) == iolens:660 ]]
setpriv --reuid nobody --regid iolens --clear-groups iolens status >/dev/null
# A hook in a module, and a tracepoint, are attached on request.
iolens record --host unix:/run/iolens/iolensd.sock -a -e func:null_queue_rq -e block:block_getrq -o /tmp/probes --duration 1s

# Another user's process, in a service of its own.
systemd-run --quiet --service-type oneshot --unit reader -p User=nobody -p Group=disk -p DefaultDependencies=no \
    dd if=/dev/nullb0 of=/dev/null iflag=direct bs=4k count=300
await has_all_reads
systemd-run --quiet --unit burner -p User=nobody -p DefaultDependencies=no sha256sum /dev/zero
await "iolens report -e cpu --where unit=burner.service | grep __libc_start_main >/dev/null"
systemctl stop burner
# A JIT's map is found by openat2, which a sandbox can refuse.
systemd-run --quiet --unit jit -p User=nobody -p DefaultDependencies=no -p Restart=always "$PWD/detours" 2
await "iolens report -e cpu --where unit=jit.service | grep 'generated loop' >/dev/null"
systemctl stop jit
reads symbol | grep blkdev_read_iter >/dev/null

now=$(date -u +%FT%T)
await "[[ \$(iolens status --format json | python3 -c 'import json, sys; print(json.load(sys.stdin)[\"durable_until\"] or 0)') > ${now}Z ]]"
[[ $(property WatchdogTimestampMonotonic) -gt $(property ActiveEnterTimestampMonotonic) ]]
kill -KILL "$(property MainPID)"
await "[[ \$(systemctl show iolensd --value -p NRestarts) == 1 ]] && systemctl -q is-active iolensd"
await has_all_reads

echo 'interval = "5s"' >>/etc/iolens/iolensd.toml
systemctl reload iolensd
await "iolens status | grep 'every 5s' >/dev/null"

dpkg --no-triggers --purge iolensd >/dev/null
[[ $(property ActiveState) == inactive && -s /var/lib/iolens/history.db ]]
