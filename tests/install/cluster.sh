# shellcheck shell=bash
# cluster.sh KUBERNETES ROOT: in a guest, in a directory with the images, the manifest and its manual.
set -Eeuo pipefail
# shellcheck source=tests/install/kubelet.sh
source kubelet.sh
trap 'echo "line $LINENO failed"; tail -n 15 $state/*.log /var/log/pods/*/*/*.log; kubectl get pods -A | cat' ERR

# pod NAMESPACE NAME FIO_FLAGS
pod() {
    kubectl create namespace "$1"
    await kubectl -n "$1" get serviceaccount default
    kubectl apply -f - <<END
{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "$1", "name": "$2"}, "spec": {
  "automountServiceAccountToken": false,
  "containers": [{"name": "fio", "image": "localhost/shell:1",
    "command": ["/busybox", "sh", "-c", "exec /usr/bin/fio --thread --time_based --runtime=1h --name=$2 --directory=/data $3"],
    "volumeMounts": [{"name": "usr", "mountPath": "/usr"}, {"name": "etc", "mountPath": "/etc/alternatives"},
                     {"name": "data", "mountPath": "/data"}]}],
  "volumes": [{"name": "usr", "hostPath": {"path": "/usr"}}, {"name": "etc", "hostPath": {"path": "/etc/alternatives"}},
              {"name": "data", "hostPath": {"path": "/mnt"}}]}}
END
    await test -s "/mnt/$2.0.0"
}

ask() { kubectl -n iolens exec daemonset/iolensd -- iolens "$@"; }

names_both_pods() {
    ask explain --where namespace=shop --format json | tee $state/explain.log | python3 -c '
import json, sys
finding = json.load(sys.stdin)["findings"][0]
assert "fdatasync" in finding["summary"], finding
assert "pod shop/db-0" in finding["victims"] and "pod batch/backup" in finding["culprit"], finding'
}

start_cluster "$@"
kubectl apply --validate=strict -f daemonset.yaml
await kubectl -n iolens wait --for condition=Ready pod -l app.kubernetes.io/name=iolensd --timeout 60s
ask status --format json | python3 -c '
import json, sys
status = json.load(sys.stdin)
assert all(source["on"] for source in status["sources"]) and not status["warnings"], status'

# A disk that moves 8 MB a second.
modprobe null_blk nr_devices=0
mount -t configfs configfs /sys/kernel/config
mkdir /sys/kernel/config/nullb/slow
for setting in size=256 memory_backed=1 mbps=8 power=1; do
    echo "${setting#*=}" >"/sys/kernel/config/nullb/slow/${setting%=*}"
done
mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0,nodiscard /dev/slow
mount /dev/slow /mnt

pod shop db-0 '--rw=write --bs=2k --size=1m --fallocate=none --fdatasync=1 --thinktime=100ms'
pod batch backup '--rw=write --bs=1m --size=64m --fallocate=none --fsync=32'
await names_both_pods
ask report -e block --where device=slow --sort namespace,pod -g none | grep 'batch  *backup'

# The manual's commands that ask, as they are written.
NODE=guest bash -euo pipefail <(awk '/^## / { asks = /^## Asking/ } /^```/ { code = /sh/; next } asks && code' kubernetes.md) | cat
[[ $(kubectl -n iolens get pods -o 'jsonpath={..restartCount}') == 0 ]]
bash -e <(grep '^kubectl .* patch ' kubernetes.md) | cat
