package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/addons/certificates"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/local"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/kubetest/internal/image"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// patience only turns a hang into a message. A fault that is final must not wait for it.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	os.Exit(deployertest.Main(m, slices.Concat(local.Definition().Roles, certificates.Addon().Roles)...))
}

// project has a namespace, a directory and a record of its own on the shared cluster.
type project struct {
	Cluster
	t         *testing.T
	server    *kube.Server
	namespace string
	said      *transcript
}

func TestOnACluster(t *testing.T) {
	binaries := clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
	spec := deployers.Spec{Binaries: binaries, Nodes: 3, Images: []string{"app"}}
	spec.Simulate.Rules = []deployers.SimulationRule{{Image: "simulated"}}
	ref, cluster, deployer := deployertest.Up(t, deployertest.Config{Definition: local.Definition(), Spec: spec})
	_, err := certificates.Addon().New(deployertest.Host(t)).Install(t.Context(), ref, spec, cluster)
	check(t, err)
	server, err := kube.Connect(ref.Kubeconfig())
	check(t, err)
	builder := image.Builder{CacheDir: t.TempDir(), Env: os.Environ()}
	built, err := builder.Build(t.Context(), []image.Source{{Name: "app", Go: "testdata/app"}})
	check(t, err)
	check(t, deployertest.As[deployers.ImageLoader](t, deployer, ref).LoadImages(t.Context(), ref, built))

	tests := map[string]func(project){
		"an operator with a webhook": project.operator,
		"a Service that is edited":   project.editedService,
		"a repeated step":            project.repeated,
		"a second step":              project.secondStep,
		"what kubectl takes":         project.lenient,
		"what only seems a fault":    project.slowStarts,
		"a Job that removes itself":  project.vanishingJob,
		"simulated programs":         project.simulated,
		"before a simulated webhook": project.beforeASimulatedWebhook,
		"without waiting":            project.noWait,
		"others' objects":            project.theirs,
		"adoption":                   project.adoption,
		"two runs":                   project.twoRuns,
		"what stays":                 project.stays,
		"a record of schema 1":       project.oldRecord,
		"a bystander":                project.bystander,
		"a patch of what is gone":    patchOfWhatIsGone,
		"a chart":                    project.chart,
		"a chart among others":       project.sharedChart,
		"a mended fault":             project.mended,
		"every workload":             project.everyWorkload,
		"pruning and removal":        project.removal,
		"the timeout":                project.timeout,
		"certificates":               project.certificates,
	}
	for name, fault := range faults() {
		tests[name] = func(p project) { p.fails(fault[0], fault[1:]...) }
	}
	for name, fault := range suspects() {
		tests[name] = func(p project) { p.waits(fault[0], fault[1:]...) }
	}
	run := func(name string, test func(project)) {
		t.Run(name, func(t *testing.T) {
			c := Cluster{Kubeconfig: ref.Kubeconfig(), Kubectl: binaries["kubectl"], Dir: t.TempDir()}
			c.Addons = map[string]bool{certificatesAddon: true, disksAddon: false, balancerAddon: false}
			test(project{Cluster: c, t: t, server: server, namespace: "n" + rand.String(8)}.anotherRun())
		})
	}
	run("a simulated Job's Secret", project.simulatedJob)
	var running sync.WaitGroup // they mostly wait, so they need not take turns as parallel tests do
	for name, test := range tests {
		running.Go(func() { run(name, test) })
	}
	running.Wait()
	left, err := server.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(t.Context(), metav1.ListOptions{})
	check(t, err)
	for _, configuration := range left.Items {
		if strings.HasPrefix(configuration.Name, probePrefix) {
			t.Errorf("the probe %s was left behind", configuration.Name)
		}
	}
}

// anotherRun has the same namespace and files, but a record of its own.
func (p project) anotherRun() project {
	p.ID, p.StateDir, p.said = rand.String(10), p.t.TempDir(), &transcript{}
	p.Log = slog.New(slog.NewTextHandler(p.said, nil))
	return p
}

// transcript keeps what a project logs.
type transcript struct {
	mu    sync.Mutex
	lines []string
}

func (t *transcript) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines, strings.ReplaceAll(string(line), `\"`, `"`))
	return len(line), nil
}

func (t *transcript) with(text string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.lines), func(line string) bool { return !strings.Contains(line, text) })
}

func (p project) named(text string) string { return strings.ReplaceAll(text, "NS", p.namespace) }

// step applies manifests, in which NS is the project's namespace.
func (p project) step(ctx context.Context, step Step, manifests string) error {
	step.Path, step.Timeout = step.Name+".yaml", cmp.Or(step.Timeout, patience)
	write(p.t, p.Dir+"/"+step.Path, p.named(manifests))
	return p.Apply(ctx, step)
}

const ownNamespace = "\n---\napiVersion: v1\nkind: Namespace\nmetadata: {name: NS}\n"

// try applies manifests, and then the project's namespace.
func (p project) try(manifests string, timeout time.Duration) error {
	return p.step(p.t.Context(), Step{Name: "m", Timeout: timeout}, manifests+ownNamespace)
}

// waits expects the step to show a cause, to go on waiting, and to give all texts when it is interrupted.
func (p project) waits(manifests string, cause ...string) {
	p.t.Helper()
	ctx, interrupt := context.WithCancel(p.t.Context())
	defer interrupt()
	ended, earlier := make(chan error, 1), len(p.said.with(cause[0])) // an earlier step may have shown it in passing
	go func() { ended <- p.step(ctx, Step{Name: "m"}, manifests+ownNamespace) }()
	clitest.Eventually(p.t, "the cause "+cause[0], func() bool { return len(ended) > 0 || len(p.said.with(cause[0])) > earlier })
	interrupt()
	err := <-ended
	if !errors.Is(err, context.Canceled) {
		p.t.Fatalf("the step did not wait: %v", err)
	}
	p.expectIn(err, cause[1:]...)
}

func (p project) expectIn(err error, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(fmt.Sprint(err), p.named(text)) {
			p.t.Errorf("%q is not in: %v", text, err)
		}
	}
}

func (p project) expectSaid(text string) {
	p.t.Helper()
	if len(p.said.with(p.named(text))) == 0 {
		p.t.Errorf("%q is not among %q", text, p.said.with("WARN"))
	}
}

func (p project) expectDrift(step, want string) {
	p.t.Helper()
	why, err := p.Drift(p.t.Context(), step)
	if check(p.t, err); why != p.named(want) {
		p.t.Errorf("the drift is %q, want %q", why, want)
	}
}

// kubectl is somebody else.
func (p project) kubectl(input string, args ...string) string {
	p.t.Helper()
	command := exec.CommandContext(p.t.Context(), p.Kubectl, "--kubeconfig="+p.Kubeconfig, "--cache-dir="+p.StateDir+"/cache")
	for _, arg := range args {
		command.Args = append(command.Args, p.named(arg))
	}
	command.Stdin = strings.NewReader(p.named(input))
	out, err := command.CombinedOutput()
	if err != nil {
		p.t.Fatalf("kubectl %v: %v\n%s", args, err, out)
	}
	return string(out)
}

func (p project) apply(manifests string) {
	p.t.Helper()
	check(p.t, p.try(manifests, patience))
}

func (p project) fails(manifests string, texts ...string) {
	p.t.Helper()
	err := p.try(manifests, patience)
	if events.ClassOf(err, "") != events.TestFailure || strings.Contains(err.Error(), "not ready after") {
		p.t.Fatalf("want a test failure before the timeout, got %v", err)
	}
	p.expectIn(err, texts...)
}

// read returns what is at a path, or else the error.
func (p project) read(path string) string {
	result := p.server.CoreV1().RESTClient().Get().AbsPath(p.named(path)).SetHeader("Accept", "application/json, */*").Do(p.t.Context())
	if err := result.Error(); err != nil {
		return err.Error()
	}
	body, _ := result.Raw()
	return string(body)
}

func (p project) expect(path, text string) {
	p.t.Helper()
	if got := p.read(path); !strings.Contains(got, text) {
		p.t.Errorf("%s lacks %q: %s", path, text, got)
	}
}

func (p project) pods() []corev1.Pod {
	pods, err := p.server.CoreV1().Pods(p.namespace).List(p.t.Context(), metav1.ListOptions{})
	check(p.t, err)
	return pods.Items
}

// workload takes further fields of the spec, the pod and its container.
func workload(kind, name, spec, pod, container string) string {
	version := "apps/v1"
	if spec += ", selector: {matchLabels: {app: " + name + "}}"; kind == "Job" {
		version, spec, pod = "batch/v1", "backoffLimit: 0", "restartPolicy: Never"
	}
	if !strings.Contains(container, "image:") {
		container += ", image: app"
	}
	return strings.ReplaceAll(fmt.Sprintf(`
---
apiVersion: %s
kind: %s
metadata: {name: %s, namespace: NS}
spec: {%s, template: {metadata: {labels: {app: %[3]s}}, spec: {%[5]s, containers: [{%[6]s, name: app}]}}}`,
		version, kind, name, spec, pod, container), "{, ", "{")
}

func deployment(pod, container string) string {
	return workload("Deployment", "app", "", pod, container)
}

func probe(kind, path string) string {
	return kind + "Probe: {httpGet: {port: 8080, path: " + path + "}, periodSeconds: 1, failureThreshold: 300}"
}

func certificate(name, spec string) string {
	return "\n---\napiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {name: " + name + ", namespace: NS}\n" +
		"spec: {secretName: " + name + ", " + spec + "}"
}

func issuer(name, spec string) string {
	return "\n---\napiVersion: cert-manager.io/v1\nkind: Issuer\nmetadata: {name: " + name + ", namespace: NS}\nspec: {" + spec + "}"
}

// operator lists each object before what it needs. Its webhook may be ignored, so an object that came too soon would slip past it.
func operator() string {
	return `
apiVersion: NS.example.com/v1
kind: Widget
metadata: {name: one, namespace: NS}
spec: {size: 9007199254740993}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: NS, annotations: {cert-manager.io/inject-ca-from: NS/serving}}
webhooks:
- name: widgets.example.com
  clientConfig: {service: {namespace: NS, name: hook, path: /mutate}}
  rules: [{operations: [CREATE], apiGroups: [NS.example.com], apiVersions: [v1], resources: [widgets]}]
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
---
apiVersion: v1
kind: Service
metadata: {name: hook, namespace: NS}
spec: {selector: {app: app}, ports: [{port: 443, targetPort: 9443}]}` +
		deployment("volumes: [{name: tls, secret: {secretName: serving}}]",
			"args: [--hook], volumeMounts: [{name: tls, mountPath: /tls}], "+probe("readiness", "/healthz")) +
		certificate("serving", "dnsNames: [hook.NS.svc], issuerRef: {name: ca}, privateKey: {algorithm: ECDSA}") +
		issuer("ca", "ca: {secretName: root}") +
		certificate("root", "commonName: root, isCA: true, issuerRef: {name: self}, privateKey: {algorithm: Ed25519}") +
		issuer("self", "selfSigned: {}") + `
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NS.example.com, annotations: {cert-manager.io/inject-ca-from: NS/serving}}
spec:
  group: NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: NS, name: hook}}}}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}`
}

// faults gives manifests that cannot work, and then what their error must say.
func faults() map[string][]string {
	return map[string][]string{
		"a wrong image":           {deployment("", "image: ap"), "pod app-", "(image ap)"},
		"a malformed image":       {deployment("", "image: 'Simulated:'"), "InvalidImageName"},
		"a wrong command":         {deployment("", "command: [/ap]"), "StartError", "/ap", "no such file"},
		"a crash without a probe": {deployment("", "args: [--wrong]"), "CrashLoopBackOff", "exit code 2"},
		"a wrong flag": {
			deployment("", "args: [--wrong], "+probe("readiness", "/healthz")),
			"CrashLoopBackOff", "exit code 2", "flag provided but not defined: -wrong", "events of Pod",
		},
		"a failed Job":           {workload("Job", "job", "", "", "args: [--wrong]"), "it failed", "flag provided but not defined"},
		"an unknown field":       {deployment("volumez: []", ""), "volumez"},
		"an invalid value":       {workload("Deployment", "app", "replicas: -1", "", ""), "spec.replicas"},
		"an unknown kind":        {"apiVersion: example.com/v1\nkind: Gadget\nmetadata: {name: a}", "no kind Gadget"},
		"a missing namespace":    {configMap("a") + "  namespace: NS-absent", `"NS-absent" not found`},
		"an issuer that we lack": {issuer("acme", "acme: {}"), "only selfSigned and ca issuers"},
		"a field that we lack":   {certificate("a", "commonName: a, issuerRef: {name: a}, keystores: {}"), "keystores"},
	}
}

// suspects gives manifests that might still come to work, what the step must show meanwhile, and what its error must say.
func suspects() map[string][]string {
	edited := func(old, now string) string { return strings.Replace(operator(), old, now, 1) }
	const claim = "\n---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: NS}, " +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	return map[string][]string{
		"a wrong webhook path": {edited("path: /mutate", "path: /mutat"), "answers 404 for /mutat"},
		"a wrong readiness":    {deployment("", probe("readiness", "/ready")), "statuscode: 404", "/ready", "this is the first build"},
		"a wrong liveness": {
			deployment("", probe("readiness", "/healthz")+", "+probe("liveness", "/live")), "/live on port 8080 answers 404",
		},
		"a wrong Secret": {
			edited("secretName: serving}", "secretName: servin}"), "the Certificates make root and serving", `the Secret "servin"`,
		},
		"a wrong variable":    {deployment("", "envFrom: [{configMapRef: {name: absent}}]"), `needs the ConfigMap "absent"`},
		"a wrong account":     {deployment("serviceAccountName: absent", ""), `serviceaccount "absent" not found`},
		"a wrong Service":     {edited("name: hook, path", "name: hok, path"), "hok does not exist"},
		"a wrong Certificate": {strings.ReplaceAll(operator(), "NS/serving", "NS/servin"), "/servin, which does not exist"},
		"a claim": {
			deployment("volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]", "") + claim, "--addons=disks", "claim data",
		},
	}
}

func (p project) operator() {
	p.apply(operator())
	p.expect("/apis/NS.example.com/v1/namespaces/NS/widgets/one", `"spec":{"seen":"by the webhook","size":9007199254740993}`)
	p.expectDrift("m", "")
}

func (p project) editedService() {
	p.apply(operator())
	p.waits(strings.Replace(operator(), "targetPort: 9443", "targetPort: 9444", 1), "cannot reach it", "connection refused")
}

// mended covers both a new template, and a fix outside it that the failing pod would take long to notice.
func (p project) mended() {
	flags := func(flag string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: flags, namespace: NS}\ndata: {FLAG: " + flag + "}" +
			deployment("", `args: ["$(FLAG)"], envFrom: [{configMapRef: {name: flags}}], `+probe("readiness", "/healthz"))
	}
	p.waits(deployment("", "command: [/ap]"), "no such file")
	p.waits(flags("--wrong"), "exit code 2")
	p.apply(flags("--exit=false"))
}

func (p project) everyWorkload() {
	p.fails(workload("Job", "job", "", "", "args: [--wrong]"))
	ready := probe("readiness", "/healthz") + ", " + probe("liveness", "/only-probes")
	p.apply(workload("StatefulSet", "set", "replicas: 2", "", ready) + workload("DaemonSet", "daemon", "", "", ready) +
		workload("Job", "job", "", "", "args: [--exit]") +
		"\n---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: unused, namespace: NS}\n" +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	var running, done int
	for _, pod := range p.pods() {
		if kube.PodReady(&pod) {
			running++
		} else if pod.Status.Phase == corev1.PodSucceeded {
			done++
		}
	}
	if running != 5 || done != 1 {
		p.t.Errorf("%d pods are ready and %d have succeeded, want 5 and 1", running, done)
	}
}

func (p project) removal() {
	ctx := p.t.Context()
	p.kubectl("", "create", "configmap", "NS-theirs")
	for _, name := range []string{"theirs", "kept", "dropped"} {
		write(p.t, p.Dir+"/"+name+".yaml", configMap(name))
	}
	apply := func(resources string) {
		write(p.t, p.Dir+"/kustomization.yaml", "namePrefix: "+p.namespace+"-\nresources: ["+resources+"]")
		check(p.t, p.Apply(ctx, Step{Name: "k", Path: ".", Timeout: patience}))
	}
	const maps = "/api/v1/namespaces/default/configmaps/NS-"
	apply("theirs.yaml, kept.yaml, dropped.yaml")
	p.expect(maps+"dropped", `"uid"`)
	apply("kept.yaml")
	p.expect(maps+"dropped", "not found")
	if lines := p.said.with("deleted ConfigMap"); len(lines) != 1 {
		p.t.Errorf("pruning said %q", lines)
	}
	other := p.Cluster
	other.Dir = p.t.TempDir()
	write(p.t, other.Dir+"/other.yaml", configMap(p.namespace+"-other"))
	check(p.t, other.Apply(ctx, Step{Name: "other", Path: ".", Timeout: patience}))
	p.expect(maps+"kept", `"uid"`)
	check(p.t, p.RemoveExcept(ctx, nil))
	p.expect(maps+"kept", "not found")
	p.expect(maps+"theirs", `"uid"`)

	write(p.t, p.Dir+"/kustomization.yaml", "resources: [absent.yaml]")
	err := p.Apply(ctx, Step{Name: "k", Path: ".", Timeout: patience})
	if events.ClassOf(err, "") != events.TestFailure || !strings.Contains(err.Error(), "absent.yaml") {
		p.t.Errorf("a broken kustomization gave %v", err)
	}
}

func (p project) timeout() {
	manifests := deployment("nodeSelector: {gpu: big}", "")
	var err error
	clitest.Eventually(p.t, "the timeout to name the scheduler's reason", func() bool {
		err = p.try(manifests, time.Second)
		return err == nil || strings.Contains(err.Error(), "Warning FailedScheduling")
	})
	if events.ClassOf(err, "") != events.TestFailure || !strings.Contains(err.Error(), "not ready after 1s") {
		p.t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(p.t.Context())
	cancel()
	if err := p.Apply(ctx, Step{Name: "m", Path: "m.yaml", Timeout: patience}); err == nil || events.ClassOf(err, "") != "" {
		p.t.Errorf("an interrupted apply blames somebody: %v", err)
	}
}

func (p project) certificates() {
	leaf := func(name string) string {
		return issuer("self", "selfSigned: {}") + certificate("leaf", "issuerRef: {name: self}, dnsNames: ["+name+"]")
	}
	read := func() *corev1.Secret {
		secret, err := p.server.CoreV1().Secrets(p.namespace).Get(p.t.Context(), "leaf", metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			check(p.t, err)
		}
		return secret
	}
	p.apply(leaf("a.example"))
	first := read()
	if p.apply(leaf("a.example")); read().ResourceVersion != first.ResourceVersion {
		p.t.Error("an unchanged Certificate was issued again")
	}
	if p.apply(leaf("b.example")); slices.Equal(read().Data["tls.crt"], first.Data["tls.crt"]) {
		p.t.Error("an edited Certificate was not issued again")
	}
	p.kubectl("", "delete", "--namespace=NS", "secret/leaf")
	clitest.Eventually(p.t, "the Secret to come back", func() bool { return len(read().Data["ca.crt"]) > 0 })
}
