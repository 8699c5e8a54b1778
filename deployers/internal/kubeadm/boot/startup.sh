# The machine's files are in place, and the variables below are set, when this part runs.
# shellcheck shell=bash disable=SC2154

failed() {
  echo "kubetest: bootstrap failed: $1"
  tail -n 40 /var/log/kubelet.log 2>/dev/null || true
}
trap 'failed "$BASH_COMMAND"' ERR

persist() {
  for _ in $(seq 30); do "$@" && return; sleep 5; done
  return 1
}

# fetch NAME PATH downloads one file of the release, and checks it.
fetch() {
  local url=$release/bin/linux/$arch/$1 sum
  sum=$(curl -fsSL --retry 8 --retry-all-errors "$url.sha256")
  curl -fsSL --retry 8 --retry-all-errors --speed-limit 1000 --speed-time 60 -o "$2.partial" "$url"
  echo "${sum%% *}  $2.partial" | sha256sum --check --quiet
  chmod 755 "$2.partial"
  mv "$2.partial" "$2"
}

case $(uname -m) in aarch64) arch=arm64 ;; *) arch=amd64 ;; esac

if ! command -v containerd >/dev/null; then
  export DEBIAN_FRONTEND=noninteractive
  persist apt-get update -q
  persist apt-get install -qy containerd containernetworking-plugins conntrack nftables ethtool
  mkdir -p /etc/containerd /opt/cni/bin
  cp /usr/lib/cni/* /opt/cni/bin
  containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml
  systemctl restart containerd
fi
for name in kubeadm kubelet kubectl; do fetch $name /usr/bin/$name; done
if [[ $version == *+* ]]; then # a build between releases, whose images no registry has
  for name in $images; do
    fetch "$name.tar" "/var/tmp/$name.tar"
    ctr -n k8s.io images import "/var/tmp/$name.tar"
    ctr -n k8s.io images tag --force "$(ctr -n k8s.io images list -q | grep "/$name-$arch:" | tail -n 1)" "registry.k8s.io/$name:${version/+/_}"
    rm "/var/tmp/$name.tar"
  done
fi

device=$(ip -4 -o route show default | sed -n '1s/.* dev \([^ ]*\).*/\1/p')
address=$(ip -4 -o address show dev "$device" | sed -n '1s/.* inet \([0-9.]*\).*/\1/p')
instance=$(cat /var/lib/cloud/data/instance-id 2>/dev/null || true)
sed -i "s/@ADDRESS@/$address/g; s/@INSTANCE@/$instance/g" /etc/kubetest/kubeadm.yaml
printf 'node=%s\ndevice=%s\naddress=%s\n' "$node" "$device" "$address" >/etc/kubetest/agent.env

sysctl -qw net.ipv4.ip_forward=1
systemctl daemon-reload
systemctl enable kubelet kubetest-agent
systemctl start kubetest-agent
kubeadm $verb --config /etc/kubetest/kubeadm.yaml
echo "kubetest: bootstrap finished"
