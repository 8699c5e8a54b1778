kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: "@ADDRESS@"}
bootstrapTokens: [{token: "@TOKEN@", ttl: @TTL@}]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: @CLUSTER@
kubernetesVersion: "@VERSION@"
controlPlaneEndpoint: "@ENDPOINT@"
networking: {podSubnet: 100.96.0.0/14, serviceSubnet: 100.64.0.0/16}
# A small machine under test load stalls for longer than the default ten seconds, and a leader then exits.
# The controller manager must still exit in an outage of the API before it takes the silent nodes for dead.
controllerManager:
  extraArgs: [{name: leader-elect-lease-duration, value: 25s}, {name: leader-elect-renew-deadline, value: 20s}]
scheduler:
  extraArgs: [{name: leader-elect-lease-duration, value: 60s}, {name: leader-elect-renew-deadline, value: 50s}]
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
failSwapOn: false
failCgroupV1: false
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
conntrack: {maxPerCore: 0}
