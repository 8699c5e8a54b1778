apiVersion: kubeadm.k8s.io/v1beta4
timeouts: {discovery: @TTL@, kubernetesAPICall: 10m, controlPlaneComponentHealthCheck: 10m, tlsBootstrap: 10m, etcdAPICall: 5m}
nodeRegistration:
  name: @NAME@
  ignorePreflightErrors: [SystemVerification]
  kubeletExtraArgs:
  - {name: node-ip, value: "@ADDRESS@"}
  - {name: provider-id, value: "@PROVIDER_ID@"}
  - {name: cloud-provider, value: "@CLOUD_PROVIDER@"}
  - {name: node-labels, value: "topology.kubernetes.io/zone=@ZONE@"}
