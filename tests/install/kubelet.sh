# shellcheck shell=bash
# start_cluster KUBERNETES ROOT: one node, in a guest. ROOT has containerd, runc, etcd and the network plugins.
state=/run/cluster
export KUBECONFIG=$state/kubeconfig

await() {
    local deadline=$((SECONDS + 600))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || "$@"
        sleep 2
    done
}

start() { "$@" >"$state/$1.log" 2>&1 & }

start_control_plane() {
    openssl genrsa -out $state/accounts.key 2048 2>/dev/null
    echo secret,admin,1,system:masters >$state/tokens
    cat >"$KUBECONFIG" <<END
{"apiVersion": "v1", "kind": "Config", "current-context": "guest",
 "clusters": [{"name": "guest", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": true}}],
 "users": [{"name": "admin", "user": {"token": "secret"}}],
 "contexts": [{"name": "guest", "context": {"cluster": "guest", "user": "admin"}}]}
END
    start etcd --data-dir $state/etcd
    start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir $state/certificates \
        --bind-address 127.0.0.1 --advertise-address 10.1.0.1 --service-cluster-ip-range 10.2.0.0/24 \
        --token-auth-file $state/tokens --authorization-mode RBAC --allow-privileged \
        --service-account-issuer guest --service-account-key-file $state/accounts.key \
        --service-account-signing-key-file $state/accounts.key --kubelet-preferred-address-types InternalIP
}

start_runtime() {
    local image
    mkdir $state/network
    cat >$state/network/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods",
 "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.3.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
    cat >$state/containerd.toml <<END
version = 2
root = "$state/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/shell:1"
disable_apparmor = true
cni = { bin_dir = "$1/usr/lib/cni", conf_dir = "$state/network" }
END
    start containerd --config $state/containerd.toml
    await ctr version
    for image in *.image.tar; do ctr --namespace k8s.io images import "$image"; done
}

start_cluster() {
    PATH=$1/bin:$2/usr/bin:$2/usr/sbin:$PATH
    mkdir -p $state /var/lib/kubelet /var/lib/iolens /var/log/pods
    for directory in $state /var/lib/kubelet /var/lib/iolens; do mount -t tmpfs tmpfs "$directory"; done
    mount --make-rshared /
    modprobe -a veth dummy
    ip link add node type dummy
    ip address add 10.1.0.1/24 dev node
    ip link set node up
    : >/etc/resolv.conf

    start_control_plane
    start_runtime "$2"
    await curl -fsk --noproxy '*' -H 'Authorization: Bearer secret' https://127.0.0.1:6443/readyz
    cat >$state/kubelet.json <<END
{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
 "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}}, "authorization": {"mode": "AlwaysAllow"},
 "cgroupDriver": "cgroupfs", "makeIPTablesUtilChains": false, "localStorageCapacityIsolation": false,
 "evictionHard": {"memory.available": "10Mi"}, "imageGCHighThresholdPercent": 100}
END
    start kubelet --config $state/kubelet.json --kubeconfig "$KUBECONFIG" --node-ip 10.1.0.1
    start kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
    start kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
        --controllers daemonset,serviceaccount,nodelifecycle
    await kubectl wait --for condition=Ready node/guest --timeout 60s
}
