package controlplane

import (
	"slices"
	"strings"
	"testing"
)

func planeWith(component, line string) *Plane {
	return &Plane{
		config: Config{
			Components: []string{APIServer, ControllerManager, Scheduler}, Flags: map[string][]string{component: strings.Fields(line)},
		},
	}
}

func TestTheUsersFlagsNeverCollideWithOurs(t *testing.T) {
	for _, c := range []struct{ component, theirs, flag, want string }{
		{APIServer, "", "authorization-mode", "Node,RBAC"},
		{APIServer, "--authorization-mode=RBAC", "authorization-mode", "RBAC"},
		{APIServer, "--authorization_mode=RBAC", "authorization-mode", "RBAC"},
		{APIServer, "--authorization-config=/a", "authorization-mode", ""},
		{APIServer, "--enable-admission-plugins=A --enable-admission-plugins=B", "enable-admission-plugins", "A,B,NodeRestriction"},
		{APIServer, "--disable-admission-plugins=NodeRestriction", "enable-admission-plugins", ""},
		{APIServer, "--service-account-issuer=https://a", "service-account-issuer", "https://a"},
		{APIServer, "--service-account-key-file=/a", "service-account-key-file", "/a,pki/service-accounts.key"},
		{ControllerManager, "", "controllers", "*,bootstrapsigner,tokencleaner"},
		{ControllerManager, "--controllers=job", "controllers", "job"},
		{ControllerManager, "--controllers=", "controllers", ""},
		{ControllerManager, "--cluster-signing-kubelet-client-key-file=/a", "cluster-signing-key-file", ""},
		{ControllerManager, "--secure-port=10257", "bind-address", loopback},
		{Scheduler, "--config=/a", "config", "scheduler.yaml"},
	} {
		p := planeWith(c.component, c.theirs)
		all := map[string]flags{
			APIServer:         p.apiServerFlags(&replica{etcd: &member{}}, 1),
			ControllerManager: p.controllerManagerFlags(),
			Scheduler:         p.schedulerFlags(),
		}
		if got := strings.Join(all[c.component].list(c.flag), ","); got != c.want {
			t.Errorf("%s %s: --%s is %q, want %q", c.component, c.theirs, c.flag, got, c.want)
		}
	}
}

func TestAdmissionWaitsForNoControllerThatIsOff(t *testing.T) {
	for controllers, want := range map[string][]string{
		"*":                            nil,
		"":                             {"ServiceAccount", "TaintNodesByCondition"},
		"job,serviceaccount":           {"TaintNodesByCondition"},
		"*,-serviceaccount-controller": {"ServiceAccount"},
	} {
		got := planeWith(ControllerManager, "--controllers="+controllers).admissionFlags().list("disable-admission-plugins")
		if !slices.Equal(got, want) {
			t.Errorf("--controllers=%s: the plugins %v are off, want %v", controllers, got, want)
		}
	}
}

func TestASchedulerConfigurationKeepsAllButItsKubeconfig(t *testing.T) {
	const head = "kind: KubeSchedulerConfiguration\r\n"
	text, name, err := connectScheduler([]byte(head + "leaderElection:\r\n" +
		"clientConnection: {qps: 5, kubeconfig: /theirs}\r\nprofiles: [{schedulerName: a}, {}]\r\n"))
	for _, want := range []string{"qps: 5\n", "kubeconfig: kube-scheduler.kubeconfig", "leaderElect: false", "schedulerName: a"} {
		if err != nil || name != "default-scheduler" || !strings.Contains(string(text), want) {
			t.Errorf("no %q in %s (for %s, %v)", want, text, name, err)
		}
	}
	for _, bad := range []string{"", "kind: Pod", "[", head + "clientConnection: 3"} {
		if _, _, err := connectScheduler([]byte(bad)); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
