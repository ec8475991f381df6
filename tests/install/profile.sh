# shellcheck shell=bash
# profile.sh DEVICE [IOLENSD FLAG...]: the main job, with the programs on PATH and nothing else.
set -euo pipefail

socket=$(mktemp -u)
iolensd --listen "unix:$socket" "${@:2}" &
daemon=$!
trap 'kill $daemon; wait' EXIT
until iolens status --host "unix:$socket" 2>/dev/null; do
    kill -0 $daemon
    sleep 0.1
done

if [[ ${ONLY_FILES_IN:-} ]]; then
    grep -q "$ONLY_FILES_IN/lib/iolens/libc.so" "/proc/$daemon/maps"
    if grep '\.so' "/proc/$daemon/maps" | grep -v "$ONLY_FILES_IN/"; then exit 1; fi
    [[ $(<"/proc/$daemon/comm") == iolensd ]]
fi

dd if="$1" of=/dev/null iflag=direct bs=4k count=300 status=none
report=(iolens report --host "unix:$socket" -e block --where "device=${1#/dev/}")
"${report[@]}" --sort op --format json | grep '"count":300,'
"${report[@]}" --no-children | grep blkdev_read_iter
