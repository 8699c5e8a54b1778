package controlplane

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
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

// apiServerFlags are kubeadm's, as far as they apply on loopback, and then the user's.
func (p *Plane) apiServerFlags(r *replica, port int) flags {
	advertised := advertisedAddresses()
	ours := flags{
		"--bind-address=" + loopback,
		"--advertise-address=" + advertised[r.number%len(advertised)],
		"--tls-cert-file=pki/apiserver.crt", "--tls-private-key-file=pki/apiserver.key", "--cert-dir=pki",
		"--enable-bootstrap-token-auth",
		"--etcd-servers=" + r.etcd.clientURL,
		"--etcd-cafile=pki/etcd-ca.crt", "--etcd-certfile=pki/etcd.crt", "--etcd-keyfile=pki/etcd.key",
		"--authorization-mode=Node,RBAC",
		"--allow-privileged",
		"--service-cluster-ip-range=" + serviceRange,
		"--service-account-issuer=https://kubernetes.default.svc.cluster.local",
		"--service-account-signing-key-file=pki/service-accounts.key",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=pki/front-proxy.crt", "--proxy-client-key-file=pki/front-proxy.key",
		"--egress-selector-config-file=egress.yaml",
		"--kubelet-preferred-address-types=InternalIP,Hostname",
		"--max-requests-inflight=" + strconv.Itoa(max(400, min(3000, p.config.Nodes))),
		"--max-mutating-requests-inflight=" + strconv.Itoa(max(200, min(1000, p.config.Nodes/2))),
		"--shutdown-watch-termination-grace-period=200ms",
	}
	theirs := p.userFlags(APIServer)
	if theirs.has("authorization-config") {
		ours = ours.without("authorization-mode")
	}
	if p.config.Audit {
		ours = append(ours, "--audit-policy-file="+cmp.Or(p.config.AuditPolicy, "audit.yaml"),
			"--audit-log-path="+p.logPath(r.logName("audit")))
	}
	combined := slices.Concat(p.joined, p.admissionFlags(), flags{"--secure-port=" + strconv.Itoa(port)})
	// The components depend on these two, and each flag takes a list.
	return append(ours.overriddenBy(theirs).overriddenBy(combined),
		"--service-account-key-file=pki/service-accounts.key", "--requestheader-allowed-names=front-proxy-client")
}

// auditSettings records who did what to which object, and leaves out the health checks.
const auditSettings = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, nonResourceURLs: [/healthz*, /livez*, /readyz*]}
- {level: Metadata}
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
		p.writeSchedulerSettings(),
		os.WriteFile(p.path("audit.yaml"), []byte(auditSettings), 0o600),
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
