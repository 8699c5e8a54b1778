package pods_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/signals/proc"
)

func TestPods(t *testing.T) {
	f := newFixture(t)
	var running sync.WaitGroup // they mostly wait, so they need not take turns as parallel tests do
	for name, test := range map[string]func(*testing.T){
		"command and environment":     f.environment,
		"volumes":                     f.volumes,
		"the account's rights":        f.account,
		"probes":                      f.probes,
		"exits and restarts":          f.exits,
		"mistakes show their cause":   f.mistakes,
		"logs, exec and port-forward": f.streams,
		"webhooks and an APIService":  f.webhooks,
		"a server of this machine":    f.machine,
		"an image is replaced":        f.reload,
		"the network":                 f.network,
		"claims":                      f.claims,
		"pulled images":               f.pulled,
		"simulated pods refuse":       f.simulated,
	} {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
	t.Run("no process outlives the daemon", f.killed)
}

func (f fixture) environment(t *testing.T) {
	f.create(t, `
{apiVersion: v1, kind: ConfigMap, metadata: {name: env}, data: {A: from-map, B: overridden}}
---
{apiVersion: v1, kind: Secret, metadata: {name: env}, stringData: {key: hidden}}
---
{apiVersion: v1, kind: Service, metadata: {name: my-db}, spec: {clusterIP: 10.0.0.77, ports: [{name: sql, port: 5432}]}}`)
	f.run(t, "env", `
restartPolicy: Never
securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 2000}
containers:
- args: [report, $(JOINED), $$(JOINED), $(UNSET), $(MY_DB_SERVICE_HOST)]
  workingDir: /work
  resources: {limits: {memory: 64Mi}}
  envFrom: [{prefix: M_, configMapRef: {name: env}}, {secretRef: {name: absent, optional: true}}]
  env:
  - {name: M_B, value: mine}
  - {name: SECRET, valueFrom: {secretKeyRef: {name: env, key: key}}}
  - {name: JOINED, value: $(M_A)+$(SECRET)}
  - {name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}
  - {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
  - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
  - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}`)
	f.await(t, "env", "phase: Succeeded")
	report := f.logs(t, "env", corev1.PodLogOptions{})
	expect(t, report, `"Args":["from-map+hidden","$(JOINED)","$(UNSET)","10.0.0.77"]`,
		`"Dir":"/work"`, `"GID":2000,"Host":"env","PID":1,"UID":1000`,
		`"BUILD=first"`, `"M_B=mine"`, `"APP=env"`, `"IP=10.64.`, `"MEMORY=64"`, `"CPUS=4"`, `"MY_DB_SERVICE_PORT_SQL=5432"`,
		`"MY_DB_PORT=tcp://10.0.0.77:5432"`)
	if strings.Contains(report, "KUBETEST") {
		t.Errorf("the daemon's environment reached the container: %s", report)
	}
}

func (f fixture) volumes(t *testing.T) {
	f.create(t, `
{apiVersion: v1, kind: ConfigMap, metadata: {name: files}, data: {a: "old ", b: "b "}}
---
{apiVersion: v1, kind: Secret, metadata: {name: files}, stringData: {key: "secret "}}`)
	f.run(t, "files", `
volumes:
- {name: map, configMap: {name: files}}
- {name: late, secret: {secretName: late, optional: true}}
- {name: scratch, emptyDir: {}}
- name: all
  projected:
    sources:
    - secret: {name: files, items: [{key: key, path: deep/key}]}
    - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
initContainers:
- {name: init, args: [write, /out/note, "init "], volumeMounts: [{name: scratch, mountPath: /out, subPath: part}]}
containers:
- securityContext: {readOnlyRootFilesystem: true}
  volumeMounts:
  - {name: map, mountPath: /scratch/map}
  - {name: map, mountPath: /etc/a, subPath: a}
  - {name: late, mountPath: /late}
  - {name: scratch, mountPath: /scratch}
  - {name: all, mountPath: /all}`)
	f.await(t, "files", ready)
	expect(t, f.in(t, "files", "cat", "/scratch/map/a", "/etc/a", "/scratch/part/note", "/all/deep/key", "/all/labels"),
		`old old init secret app="files"`)
	expect(t, f.in(t, "files", "write", "/scratch/map/c", "x"), "read-only file system")
	expect(t, f.in(t, "files", "write", "/new", "x"), "read-only file system")

	core, ctx := f.client.CoreV1(), t.Context()
	must(core.ConfigMaps("default").Patch(ctx, "files", types.MergePatchType,
		[]byte(`{"data":{"a":"new ","b":null}}`), metav1.PatchOptions{}))(t)
	must(core.Pods("default").Patch(ctx, "files", types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"more":"yes"}}}`), metav1.PatchOptions{}))(t)
	f.create(t, `{apiVersion: v1, kind: Secret, metadata: {name: late}, stringData: {key: "late "}}`)
	eventually(t, func() string {
		return f.in(t, "files", "cat", "/scratch/map/a", "/etc/a", "/late/key", "/all/labels", "/scratch/map/b")
	}, "new old late app=\"files\"\nmore=\"yes\"", "/scratch/map/b: no such file")
}

func (f fixture) account(t *testing.T) {
	f.create(t, `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [list]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader}
roleRef: {kind: Role, name: reader}
subjects: [{kind: ServiceAccount, name: reader}]`)
	eventually(t, func() string {
		return f.kubectl(t, "", "auth", "can-i", "list", "configmaps", "--as=system:serviceaccount:default:reader")
	}, "yes")
	f.run(t, "account", `{serviceAccountName: reader, containers: [{}]}`)
	f.await(t, "account", ready)
	expect(t, f.in(t, "account", "api", "", "/api/v1/namespaces/default/configmaps"), "200")
	expect(t, f.in(t, "account", "api", "kubernetes.default.svc", "/api/v1/namespaces/default/secrets"), "403")
}

func (f fixture) probes(t *testing.T) {
	for name, c := range map[string]struct{ good, bad, cause string }{
		"http": {`httpGet: {port: web, path: /healthz}`, `httpGet: {port: web, path: /helthz}`, "HTTP probe failed with statuscode: 404"},
		"tcp":  {`tcpSocket: {port: 8080}`, `tcpSocket: {port: 8081}`, ":8081: connect: connection refused"},
		"host": {`tcpSocket: {port: 8080}`, `tcpSocket: {port: 8080, host: localhost}`, "this host is not the pod"},
		"exec": {`exec: {command: [app, cat, /etc/hosts]}`, `exec: {command: [app, cat, /absent]}`, "open /absent: no such file"},
		"grpc": {`grpc: {port: 8080}`, `grpc: {port: 8080, service: broken}`, `service unhealthy (responded with "NOT_SERVING")`},
	} {
		f.run(t, "probe-"+name, fmt.Sprintf(`
containers:
- ports: [{name: web, containerPort: 8080}]
  startupProbe: {%s, periodSeconds: 1, timeoutSeconds: 60, failureThreshold: 100}
  readinessProbe: {%s, periodSeconds: 1, timeoutSeconds: 60}`, c.good, c.bad))
		defer f.await(t, "probe-"+name, "started: true", "ready: false", "Readiness probe failed: ", c.cause)
	}
}

func (f fixture) exits(t *testing.T) {
	f.run(t, "message", `{restartPolicy: Never, containers: [{args: [exit, "3", farewell]}]}`)
	f.run(t, "fallback", `{restartPolicy: Never, containers: [{args: [cat, /absent], terminationMessagePolicy: FallbackToLogsOnError}]}`)
	f.run(t, "crash", `containers: [{args: [exit, "1"]}]`)
	f.run(t, "graceful", `
terminationGracePeriodSeconds: 600
containers:
- readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
  lifecycle: {preStop: {httpGet: {port: 8080, path: /say/stopping}}}`)
	// The sidecar answers 404, which fails no hook.
	f.run(t, "hooked", `
initContainers: [{name: server, restartPolicy: Always, startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, failureThreshold: 100}}]
containers: [{args: [echo], stdin: true, lifecycle: {postStart: {httpGet: {port: 8080, path: /absent}}}}]`)
	f.await(t, "hooked", ready)
	f.await(t, "message", "phase: Failed", "exitCode: 3", "message: farewell")
	f.await(t, "fallback", "exitCode: 1", "open /absent: no such file")
	f.await(t, "crash", "CrashLoopBackOff")
	eventually(t, func() string { return f.kubectl(t, "", "logs", "crash", "--previous") }, "exiting at")

	f.await(t, "graceful", ready)
	stream := must(f.client.CoreV1().Pods("default").GetLogs("graceful", &corev1.PodLogOptions{Follow: true}).Stream(t.Context()))(t)
	defer stream.Close()
	check(t, f.client.CoreV1().Pods("default").Delete(t.Context(), "graceful", metav1.DeleteOptions{}))
	expect(t, string(must(io.ReadAll(stream))(t)), "started\nstopping\nterminated\n")
	f.await(t, "graceful", "not found")
}

func (f fixture) mistakes(t *testing.T) {
	f.load(t, "root:1", "", "")
	const private = `restartPolicy: Never, volumes: [{name: v, configMap: {name: kube-root-ca.crt, defaultMode: 0400}}],
  containers: [{args: [cat, /v/ca.crt], terminationMessagePolicy: FallbackToLogsOnError, volumeMounts: [{name: v, mountPath: /v}]}]`
	f.run(t, "grouped", `{securityContext: {fsGroup: 5}, `+private+`}`)
	defer f.await(t, "grouped", "phase: Succeeded")
	for name, c := range map[string]struct{ spec, reason, cause string }{
		"command": {`containers: [{command: [/managr]}]`, "StartError", `exec: "/managr": stat /managr: no such file or directory`},
		"root": {
			`containers: [{image: "root:1", securityContext: {runAsNonRoot: true}}]`, "CreateContainerConfigError",
			"container has runAsNonRoot and image will run as root",
		},
		"secret": {
			`{volumes: [{name: v, secret: {secretName: typo}}], containers: [{volumeMounts: [{name: v, mountPath: /v}]}]}`, "FailedMount",
			`"typo" not found`,
		},
		"host": {
			`{volumes: [{name: v, hostPath: {path: /v}}], containers: [{volumeMounts: [{name: v, mountPath: /v}]}]}`, "FailedMount",
			"--deployment=kind",
		},
		"mode": {`{` + private + `}`, "Error", "open /v/ca.crt: permission denied"},
		"owner": {
			`{restartPolicy: Never, containers: [{args: [write, /new, x], terminationMessagePolicy: FallbackToLogsOnError}]}`, "Error",
			"open /new: permission denied",
		},
	} {
		f.run(t, "wrong-"+name, c.spec)
		defer f.await(t, "wrong-"+name, c.reason, c.cause)
	}
}

func (f fixture) streams(t *testing.T) {
	f.run(t, "streams", `containers: [{readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}}]`)
	f.run(t, "attached", `{restartPolicy: Never, containers: [{args: [echo], stdin: true, stdinOnce: true}]}`)
	f.await(t, "streams", ready)
	large := strings.Repeat("0123456789abcde\n", 1<<16)
	if got := f.kubectl(t, large, "exec", "-i", "streams", "--", "app", "echo"); !strings.Contains(got, large) {
		t.Errorf("exec echoed %d bytes of %d: %.200s", len(got), len(large), got)
	}
	expect(t, f.in(t, "streams", "exit", "7"), "exiting at", "[exit status 7]")
	expect(t, f.kubectl(t, "", "exec", "streams", "--", "sh"), `exec: "sh": executable file not found in $PATH`)
	f.await(t, "attached", "phase: Running")
	expect(t, f.kubectl(t, "typed\n", "attach", "-i", "attached"), "typed\n")

	address, _ := f.forward(t, "streams")
	check(t, must(http.Get("http://"+address+"/say/forwarded"))(t).Body.Close())
	eventually(t, func() string { return f.logs(t, "streams", corev1.PodLogOptions{}) }, "started\nforwarded\n")
	if got := f.kubectl(t, "", "logs", "streams", "--tail=1"); !strings.HasSuffix(got, "forwarded\n") || strings.Contains(got, "started") {
		t.Errorf("the last line: %q", got)
	}
	expect(t, f.logs(t, "streams", corev1.PodLogOptions{Previous: true}), `previous terminated container "main" in pod "streams" not found`)
	expect(t, f.kubectl(t, "", "get", "--raw=/api/v1/namespaces/default/pods/streams:8080/proxy/name"), "streams")
}

func (f fixture) reload(t *testing.T) {
	f.load(t, "example.com/edited:dev", "1", "before")
	f.run(t, "before", `containers: [{image: "example.com/edited:dev", imagePullPolicy: Always}]`)
	f.await(t, "before", ready)
	f.load(t, "example.com/edited:dev", "1", "after")
	f.run(t, "after", `containers: [{image: "example.com/edited:dev"}]`)
	f.await(t, "after", ready)
	expect(t, f.in(t, "before", "report"), "BUILD=before")
	expect(t, f.in(t, "after", "report"), "BUILD=after")
}

func (f fixture) simulated(t *testing.T) {
	f.run(t, "mixed", `containers: [{}, {name: pause, image: pause}]`)
	f.run(t, "paused", `containers: [{image: pause}]`)
	f.await(t, "mixed", ready)
	f.await(t, "paused", ready)
	expect(t, f.logs(t, "mixed", corev1.PodLogOptions{Container: "pause"}), "is simulated", "--image", "kind")
	expect(t, f.in(t, "paused", "report"), "is simulated")
	address, output := f.forward(t, "paused")
	defer must(net.Dial("tcp", address))(t).Close()
	expect(t, string(must(io.ReadAll(output))(t)), "nodes are hollow")
	expect(t, f.kubectl(t, "", "get", "--raw=/api/v1/namespaces/default/pods/paused:80/proxy/"), "nodes are hollow")
}

// processes returns the cluster's processes of a role.
func (f fixture) processes(t *testing.T, role string) []int {
	return slices.DeleteFunc(must(proc.Tagged(f.ref.ID))(t), func(pid int) bool {
		line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
		return !strings.Contains(string(line), "__role\x00"+role+"\x00")
	})
}

// killed finds its container by an argument, since a container inherits no tag.
func (f fixture) killed(t *testing.T) {
	f.run(t, "doomed", `containers: [{args: [serve, `+f.ref.ID+`]}]`)
	f.await(t, "doomed", ready)
	containers := func() string {
		count := 0
		for _, entry := range must(os.ReadDir("/proc"))(t) {
			if line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); string(line) == "app\x00serve\x00"+f.ref.ID+"\x00" {
				count++
			}
		}
		return fmt.Sprintf("<%d containers>", count)
	}
	expect(t, containers(), "<1 containers>")
	// A pod that has finished costs no process.
	eventually(t, func() string {
		live := must(
			f.client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"}))(t).Items
		live = slices.DeleteFunc(live, func(p corev1.Pod) bool { return p.Spec.Containers[0].Image == "pause" })
		return fmt.Sprintf("<%d spare sandboxes>", len(f.processes(t, "pod-sandbox"))-len(live)-1) // wrong-root waits in one
	}, "<0 spare sandboxes>")
	check(t, syscall.Kill(f.processes(t, "local")[0], syscall.SIGKILL))
	eventually(t, func() string { return fmt.Sprint(containers(), must(proc.Tagged(f.ref.ID))(t)) }, "<0 containers>[]")
	if _, err := os.Stat(filepath.Join(f.ref.StateDir, "local", "pods")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the pods' files are left: %v", err)
	}
}
