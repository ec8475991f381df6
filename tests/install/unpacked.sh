# shellcheck shell=bash
# In a guest under systemd, in a directory with the tarball.
set -euo pipefail
trap 'echo "line $LINENO failed"; journalctl -u iolensd --no-pager | tail -30' ERR
PATH=/usr/local/bin:$PATH

modprobe null_blk
tar -xzf iolens-*.tar.gz --strip-components=1 -C "$TMPDIR"
"$TMPDIR/install" | cat
[[ $(systemctl is-enabled iolensd) == enabled && $(stat -c %U:%G /run/iolens/iolensd.sock) == iolens:iolens ]]
dd if=/dev/nullb0 of=/dev/null iflag=direct bs=4k count=300 status=none
iolens report -e block --where device=nullb0 --sort op --format json | grep '"count":300,'
