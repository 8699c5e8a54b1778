package hollow

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/deployers"
)

const (
	forever = "runs until it is stopped"
	waits   = "nothing says how it behaves"
)

// declared returns what the one container of a pod does, or why it waits.
func declared(t *testing.T, simulate, manifest string) string {
	t.Helper()
	var simulation deployers.Simulation
	if err := yaml.Unmarshal([]byte(simulate), &simulation); err != nil {
		t.Fatal(err)
	}
	look := &turn{worker: new(worker), pod: parsePod(t, manifest)}
	look.listMembers()
	b, err := behaviourOf(look.pod, look.members[0].spec, look.members[0].role, simulation)
	if err != nil {
		return err.Error()
	}
	return b.String()
}

func TestOnlyWhatIsWellKnownIsSimulatedUndeclared(t *testing.T) {
	for container, want := range map[string]string{
		`image: "registry.example:5000/pause:3.10"`:             forever,
		`image: "nginx:1.27"`:                                   forever,
		`image: mirror.example/library/nginx`:                   forever,
		`image: "e2e/agnhost:2.56"`:                             forever,
		`image: agnhost, args: [netexec, --http-port=80]`:       forever,
		`image: agnhost, command: [/agnhost, serve-hostname]`:   forever,
		`image: nginx, lifecycle: {preStop: {sleep: {}}}`:       forever,
		`image: busybox, command: [sleep, infinity]`:            forever,
		`image: busybox, command: [sleep, "99999999999999999"]`: forever,
		`image: busybox, command: [sleep], args: ["61"]`:        "exits 0 after 1m1s",
		`image: busybox, args: [sleep, 1.5m]`:                   "exits 0 after 1m30s",
		`image: busybox, command: ["true"]`:                     "exits 0",
		`image: busybox, command: [/bin/false]`:                 "exits 1",

		`image: ngnix`:                                       waits,
		`image: example.com/team/nginx`:                      waits,
		`image: nginx, args: [-t]`:                           waits,
		`image: nginx, readinessProbe: {httpGet: {}}`:        waits,
		`image: nginx, lifecycle: {postStart: {exec: {}}}`:   waits,
		`image: agnhost, args: [netexec], livenessProbe: {}`: waits,
		`image: agnhost, args: [entrypoint-tester]`:          waits,
		`image: agnhost, command: [sh, pause]`:               waits,
		`image: mine, command: [sleep, "5"]`:                 waits,
		`image: busybox`:                                     waits,
		`image: busybox, command: [wgett]`:                   waits,
		`image: busybox, command: [sleep, soon]`:             waits,
		`image: busybox, command: [sleep, nan]`:              waits,
		`image: busybox, command: [sh, -c, exit 1]`:          waits,
		`image: busybox, command: [sh, -c, sleep 5]`:         waits,
	} {
		got := declared(t, "false", "spec: {restartPolicy: Never, containers: [{name: c, "+container+"}]}")
		if got != want && (want != waits || !strings.Contains(got, waits)) {
			t.Errorf("%s: %s, want %s", container, got, want)
		}
	}
}

func TestDeclarationsDecide(t *testing.T) {
	const (
		job = `spec: {restartPolicy: Never, containers: [{name: migrate, image: "docker.io/bitnami/postgres:16", ` +
			`command: [sh, -c, exit 3]}]}`
		server = `spec: {containers: [{name: db, image: postgres}]}`
		waiter = `spec: {initContainers: [{name: wait, image: busybox, command: [sh, -c, "while true; do break; done"]}]}`
	)
	annotation := func(text string) string { return "metadata: {annotations: {" + text + "}}\n" }
	for _, test := range []struct{ simulate, pod, want string }{
		{"true", job, "exits 0"},
		{"true", server, forever},
		{"true", waiter, "exits 0"},
		{"true", `spec: {containers: [{image: busybox, command: ["false"], livenessProbe: {}}]}`, "exits 1"},
		{"[{image: 'postgres:*', ready-after: 2s}]", job, "exits 0"},
		{"[{image: 'postgres:*', ready-after: 2s}]", server, forever},
		{"[{image: 'postgres:15'}]", job, waits},
		{"[{image: gres}]", job, waits},
		{"[{container: migrate, exit: 1, after: 5s}, {exit: 2}]", job, "exits 1 after 5s"},
		{"[{container: migrate, image: redis, exit: 1}, {exit: 2}]", job, "exits 2"},
		{"[{command: '*exit 3', exit: 3}]", job, "exits 3"},
		{"[{container: wait, exit: 1}]", waiter, "exits 1"},
		{
			"[{labels: {app: broken}, waiting: ImagePullBackOff}]", "metadata: {labels: {app: broken}}\n" + server,
			"waits with ImagePullBackOff",
		},
		{"[{labels: {app: '*'}}]", server, waits},
		{"[{namespace: 'e2e-*'}]", "metadata: {namespace: e2e-1}\n" + server, forever},
		{"[{exit: 2}]", annotation("kubetest.io/hollow-run: forever") + job, forever},
		{"false", annotation("kubetest.io/hollow-run: fail") + server, "exits 1"},
		{"false", annotation("kubetest.io/hollow-run: fail") + waiter, "exits 0"},
		{"true", annotation("kubetest.io/hollow-run: fial") + job, `not "fial"`},
		{"[{exit: 2}]", annotation("kubetest.io/simulate: '[{exit: 4}]'") + job, "exits 4"},
		{"[{exit: 2}]", annotation("kubetest.io/simulate: 'true'") + job, "exits 2"},
		{"true", annotation("kubetest.io/simulate: '[{exti: 4}]'") + job, `no key "exti"`},
	} {
		if got := declared(t, test.simulate, test.pod); !strings.Contains(got, test.want) {
			t.Errorf("%s on %s: %s, want %s", test.simulate, test.pod, got, test.want)
		}
	}
}

func TestImageNames(t *testing.T) {
	for image, valid := range map[string]bool{
		"nginx": true, "Registry.Example:5000/a/b__c-d:V1.2_3": true, "[::1]:5000/a": true, "a@sha256:" + strings.Repeat("0", 64): true,
		"Nginx": false, "nginx:": false, ":1.0": false, "a//b": false,
		"https://example.com/a": false, "a:<no value>": false, "a@sha256:12": false,
	} {
		if imageGrammar().MatchString(image) != valid {
			t.Errorf("%s: want valid=%v", image, valid)
		}
	}
}
