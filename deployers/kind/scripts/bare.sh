#!/bin/bash
# Usage: bare.sh
# Makes a node that kubeadm has not touched ready for a kubelet that the node suite starts.
set -euo pipefail
until systemctl is-active --quiet containerd 2>/dev/null; do sleep 0.2; done

# The suite takes any unit of this name for its own.
systemctl disable --quiet --now kubelet.service
rm -r /etc/systemd/system/kubelet.service*
systemctl daemon-reload

# Specs restart the kubelet through sudo, which a node image lacks and root does not need.
if ! hash sudo 2>/dev/null; then
  printf '#!/bin/sh\nexec "$@"\n' >/usr/local/bin/sudo
  chmod +x /usr/local/bin/sudo
fi

mkdir -p /etc/cni/net.d /var/lib/kubetest/suite
cat >/etc/cni/net.d/10-kubetest.conflist <<'JSON'
{"cniVersion": "0.3.1", "name": "kubetest", "plugins": [
  {"type": "ptp", "ipMasq": true, "ipam": {"type": "host-local", "dataDir": "/run/cni-ipam",
    "ranges": [[{"subnet": "10.100.0.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
JSON

# The suite's default settings, and what a node in a container needs. Unlike kind's own
# kubelet this one keeps its pods under the root cgroup, where the specs look for them.
cat >/var/lib/kubetest/suite/kubelet.yaml <<'YAML'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
cgroupRoot: /
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 250Mi, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
evictionPressureTransitionPeriod: 30s
podCIDR: 10.100.0.0/24
volumeStatsAggPeriod: 10s
fileCheckFrequency: 10s
serializeImagePulls: false
YAML
[[ -e /sys/fs/cgroup/cgroup.controllers ]] || echo 'failCgroupV1: false' >>/var/lib/kubetest/suite/kubelet.yaml
