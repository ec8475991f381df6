#!/bin/busybox sh
# shellcheck shell=dash
# Process 1 of a guest that scripts/guest boots.
set -e
/bin/busybox --install -s /bin
while read -r module; do insmod "$module"; done </load-order

mkdir /host /programs /changes /new /exchange
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 exchange /exchange
mount -t tmpfs tmpfs /changes
mkdir /changes/upper /changes/work
# The kernel passes on the parameters that it does not know.
[ -z "${foreign:-}" ] || mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 programs /programs
mount -t overlay -o "lowerdir=${foreign:+/programs:}/host,upperdir=/changes/upper,workdir=/changes/work" overlay /new

mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t cgroup2 cgroup2 /new/sys/fs/cgroup
mount -t devtmpfs devtmpfs /new/dev
mkdir -p /new/dev/shm /new/dev/pts /new/usr/lib/modules
mount -t tmpfs tmpfs /new/dev/shm
mount -t devpts devpts /new/dev/pts
mount -t tmpfs tmpfs /new/run
ln -s /proc/self/fd /new/dev/fd
mount --bind "/new$(readlink /host-modules)" /new/usr/lib/modules
mkdir /new/run/exchange
mount --move /exchange /new/run/exchange
hostname guest
ip link set lo up

# This hangs if a CPU has no timer, and scripts/guest then boots again.
for cpu in $(seq 0 $(($(nproc) - 1))); do
    for _ in $(seq 10); do taskset -c "$cpu" usleep 5000; done
done
touch /new/run/exchange/booted

cat >/new/run/main <<'END'
export PATH=/usr/sbin:/usr/bin HOME=/root TMPDIR=/dev/shm DM_DISABLE_UDEV=1
modprobe loop
read -r console </sys/class/tty/console/active
stty -F /dev/$console cols 160 rows 50
setsid --wait --ctty bash /run/exchange/command <>/dev/$console >&0 2>&0
echo $? >/run/exchange/status
dmesg >/run/exchange/dmesg
busybox poweroff -f
END
[ "${init_system:-}" = systemd ] || exec switch_root /new /bin/sh /run/main

# Nothing that this machine enables may start, and it is no container.
rm -rf /new/etc/systemd/system /new/etc/fstab /new/.dockerenv
mkdir -p /new/etc/systemd/system
for unit in sysinit.target basic.target; do
    printf '[Unit]\nWants=systemd-journald.service\n' >"/new/etc/systemd/system/$unit"
    mkdir "/new/etc/systemd/system/$unit.wants"
    for wanted in "/new/usr/lib/systemd/system/$unit.wants"/*; do
        ln -s /dev/null "/new/etc/systemd/system/$unit.wants/${wanted##*/}"
    done
done
printf '[Service]\nExecStart=/bin/sh /run/main\n' >/new/etc/systemd/system/main.service
exec switch_root /new /usr/lib/systemd/systemd --unit=main.service --show-status=no
