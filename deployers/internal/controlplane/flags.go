package controlplane

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
)

// Components run in Config.Dir, so the paths here are relative: several flags
// would split an absolute one at a comma.

const (
	serviceRange        = "10.0.0.0/16"
	kubernetesServiceIP = "10.0.0.1"
	// largeCluster is the number of nodes above which controllers keep their usual, slower pace.
	largeCluster = 100
)

func (p *Plane) apiServerFlags(r *replica, port int) []string {
	return []string{
		"--bind-address=" + loopback,
		"--secure-port=" + strconv.Itoa(port),
		// The "kubernetes" Service may not point at loopback. This range is reserved for documentation.
		fmt.Sprintf("--advertise-address=192.0.2.%d", 1+r.number%254),
		"--tls-cert-file=pki/apiserver.crt", "--tls-private-key-file=pki/apiserver.key", "--cert-dir=pki",
		"--client-ca-file=pki/ca.crt", "--token-auth-file=pki/tokens.csv",
		"--etcd-servers=" + r.etcd.clientURL,
		"--etcd-cafile=pki/etcd-ca.crt", "--etcd-certfile=pki/etcd.crt", "--etcd-keyfile=pki/etcd.key",
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=NodeRestriction",
		"--allow-privileged",
		"--service-cluster-ip-range=" + serviceRange,
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-key-file=pki/service-accounts.key", "--service-account-signing-key-file=pki/service-accounts.key",
		"--requestheader-client-ca-file=pki/front-proxy-ca.crt", "--requestheader-allowed-names=front-proxy-client",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=pki/front-proxy.crt", "--proxy-client-key-file=pki/front-proxy.key",
		"--egress-selector-config-file=egress.yaml",
		"--kubelet-preferred-address-types=InternalIP,Hostname",
		"--max-requests-inflight=" + strconv.Itoa(max(400, min(3000, p.config.Nodes))),
		"--max-mutating-requests-inflight=" + strconv.Itoa(max(200, min(1000, p.config.Nodes/2))),
		"--shutdown-watch-termination-grace-period=200ms",
	}
}

func (p *Plane) controllerFlags(name string) []string {
	if name == Scheduler {
		return []string{"--config=scheduler.yaml", "--secure-port=0"}
	}
	flags := []string{
		"--kubeconfig=" + ControllerManager + ".kubeconfig",
		"--secure-port=0", "--leader-elect=false",
		"--kube-api-qps=2000", "--kube-api-burst=4000",
		"--root-ca-file=pki/ca.crt",
		"--cluster-signing-cert-file=pki/ca.crt", "--cluster-signing-key-file=pki/ca.key",
		"--service-account-private-key-file=pki/service-accounts.key",
		"--flex-volume-plugin-dir=flex-volumes", // the default is a system directory, which it would create
		"--concurrent-namespace-syncs=20",
	}
	if p.config.Nodes <= largeCluster {
		return append(flags, "--node-monitor-period=1s", "--pvclaimbinder-sync-period=2s")
	}
	// As a cluster grows, this controller patches each node again and again, with a hint that hollow nodes do not read.
	return append(flags, "--controllers=*,-ttl")
}

// schedulerSettings scores 100 feasible nodes for each pod, which is the least that the scheduler allows.
const schedulerSettings = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: kube-scheduler.kubeconfig, qps: 2000, burst: 4000}
leaderElection: {leaderElect: false}
parallelism: %d
percentageOfNodesToScore: 1
`

const egressSettings = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection:
    proxyProtocol: HTTPConnect
    transport:
      tcp:
        url: https://%s
        tlsConfig: {caBundle: pki/ca.crt, clientCert: pki/apiserver.crt, clientKey: pki/apiserver.key}
`

func (p *Plane) writeSettings() error {
	return errors.Join(
		os.WriteFile(p.path("scheduler.yaml"), fmt.Appendf(nil, schedulerSettings, min(16, max(1, runtime.GOMAXPROCS(0)/2))), 0o600),
		os.WriteFile(p.path("egress.yaml"), fmt.Appendf(nil, egressSettings, p.egress.address), 0o600))
}

// environment is all that a component inherits, so that a proxy or a surrounding
// pod's settings cannot mislead it. Unless the user says otherwise, it spends
// memory to save the time of collecting garbage.
func environment() []string {
	env := []string{"GOGC=300"}
	for _, name := range []string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG", "GOCOVERDIR", "PATH", "LD_LIBRARY_PATH"} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}
