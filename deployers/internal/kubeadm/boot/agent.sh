#!/bin/bash
# Follows the Nodes. It joins their pod ranges by VXLAN, which needs neither an
# image nor a route in the cloud, and takes a replica out of etcd when asked.
# shellcheck disable=SC2154 # agent.env sets device, address and node
set -u
. /etc/kubetest/agent.env
export KUBECONFIG=/etc/kubernetes/kubelet.conf
pods=100.96.0.0/14
mtu=$(($(cat "/sys/class/net/$device/mtu") - 50))

# The tunnel's hardware address follows from the node's own, so nobody need be told it.
mac() { printf '02:6b:%02x:%02x:%02x:%02x' ${1//./ }; }

sysctl -qw net.ipv4.ip_forward=1
ip link show kubetest &>/dev/null ||
  ip link add kubetest address "$(mac "$address")" mtu $mtu type vxlan id 1 local "$address" dstport 8472 nolearning
ethtool -K kubetest tx-checksum-ip-generic off &>/dev/null
ip link set kubetest up || exit
nft -f - <<END || exit
add table ip kubetest
add chain ip kubetest out { type nat hook postrouting priority 110; }
flush chain ip kubetest out
add rule ip kubetest out ip saddr $pods ip daddr != $pods masquerade
END

serve_pods() {
  [[ -e /etc/cni/net.d/05-kubetest.conflist ]] && ip -4 address show dev kubetest | grep -q inet && return
  ip address replace "${1%/*}/32" dev kubetest
  mkdir -p /etc/cni/net.d
  cat >/etc/cni/net.d/.partial <<END
{"cniVersion": "0.4.0", "name": "kubetest", "plugins": [
  {"type": "ptp", "mtu": $mtu, "ipam": {"type": "host-local", "dataDir": "/run/cni-ipam", "subnet": "$1", "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
END
  mv /etc/cni/net.d/.partial /etc/cni/net.d/05-kubetest.conflist
}

leave() {
  local KUBECONFIG=/etc/kubernetes/admin.conf
  # Its clients move to another replica while this one can still tell them to.
  rm -f /etc/kubernetes/manifests/kube-*.yaml
  while (: </dev/tcp/127.0.0.1/6443) 2>/dev/null; do sleep 1; done
  until kubectl --request-timeout=10s get --raw /readyz; do sleep 1; done
  kubeadm reset phase remove-etcd-member || return
  until kubectl --request-timeout=10s annotate --overwrite node "$node" kubetest.io/leave=done; do sleep 1; done
}

fields='{.metadata.name},{.spec.podCIDR},{.status.addresses[?(@.type=="InternalIP")].address},'
fields+='{.metadata.annotations.kubetest\.io/leave}{"\n"}'
while IFS=, read -r name range peer leaving; do
  peer=${peer%% *}
  [[ $range ]] || continue
  if [[ $name == "$node" ]]; then
    serve_pods "$range"
    [[ $leaving != requested ]] || leave || exit
  elif [[ $peer ]]; then
    ip neighbour replace "${range%/*}" lladdr "$(mac "$peer")" dev kubetest nud permanent
    bridge fdb replace "$(mac "$peer")" dev kubetest dst "$peer"
    ip route replace "$range" via "${range%/*}" dev kubetest onlink
  fi
done < <(kubectl get nodes --watch -o "jsonpath=$fields")
