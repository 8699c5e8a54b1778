package apply

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/addons/certificates"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/local"
	"github.com/kubetest/kubetest/kubetest/internal/image"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// patience only turns a hang into a message. A fault that is certain must not wait for it.
const patience = 3 * time.Minute

func TestMain(m *testing.M) {
	os.Exit(deployertest.Main(m, slices.Concat(local.Definition().Roles, certificates.Addon().Roles)...))
}

// project has a namespace, a directory and a record of its own on the shared cluster.
type project struct {
	Cluster
	t         *testing.T
	server    *server
	namespace string
	load      func(t *testing.T, name, build string) Image
}

func TestOnACluster(t *testing.T) {
	binaries := clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
	spec := deployers.Spec{Binaries: binaries, Nodes: 3, Images: []string{"app", "edited"}}
	ref, cluster, deployer := deployertest.Up(t, deployertest.Config{Definition: local.Definition(), Spec: spec})
	_, err := certificates.Addon().New(deployertest.Host(t)).Install(t.Context(), ref, spec, cluster)
	check(t, err)
	server, err := connect(ref.Kubeconfig())
	check(t, err)
	cache := t.TempDir()
	load := func(t *testing.T, name, build string) Image {
		builder := image.Builder{CacheDir: cache, Env: append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -ldflags=-X=main.build="+build)}
		built, err := builder.Build(t.Context(), []image.Source{{Name: name, Path: "testdata/app"}})
		check(t, err)
		check(t, deployertest.As[deployers.ImageLoader](t, deployer, ref).LoadImages(t.Context(), ref, built))
		return Image{Name: name, Digest: built[0].Digest}
	}
	load(t, "app", "first")

	tests := map[string]func(project){
		"an operator with a webhook": project.operator,
		"a Service that is edited":   project.editedService,
		"the edit loop":              project.editLoop,
		"a mended fault":             project.mended,
		"every workload":             project.everyWorkload,
		"pruning and removal":        project.removal,
		"the timeout":                project.timeout,
		"certificates":               project.certificates,
	}
	for name, fault := range faults() {
		tests[name] = func(p project) { p.fails(fault[0], fault[1:]...) }
	}
	var running sync.WaitGroup // they mostly wait, so they need not take turns as parallel tests do
	for name, test := range tests {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				c := Cluster{Kubeconfig: ref.Kubeconfig(), Kubectl: binaries["kubectl"], StateDir: t.TempDir(), Dir: t.TempDir()}
				test(project{c, t, server, "n" + rand.String(8), load})
			})
		})
	}
	running.Wait()
	left, err := list[object](t.Context(), server, address{APIVersion: "admissionregistration.k8s.io/v1", Resource: "validatingwebhookconfigurations"}, "", "")
	if check(t, err); len(left) > 0 {
		t.Errorf("the probe %s was left behind", left[0].GetName())
	}
}

// try applies manifests, in which NS is the project's namespace, and then that namespace.
func (p project) try(manifests string, timeout time.Duration) error {
	write(p.t, p.Dir+"/m.yaml", strings.ReplaceAll(manifests+"\n---\napiVersion: v1\nkind: Namespace\nmetadata: {name: NS}\n", "NS", p.namespace))
	return p.Apply(p.t.Context(), "m.yaml", timeout)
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
	p.t.Log(err)
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			p.t.Errorf("the error lacks %q", text)
		}
	}
}

// read returns what is at a path, or else the error.
func (p project) read(path string) string {
	body, err := p.server.REST.Get().RequestURI(strings.ReplaceAll(path, "NS", p.namespace)).DoRaw(p.t.Context())
	if err != nil {
		return err.Error()
	}
	return string(body)
}

func (p project) expect(path, text string) {
	p.t.Helper()
	if got := p.read(path); !strings.Contains(got, text) {
		p.t.Errorf("%s lacks %q: %s", path, text, got)
	}
}

func (p project) pods() []corev1.Pod {
	pods, err := list[corev1.Pod](p.t.Context(), p.server, podAddress(p.namespace, ""), "", "")
	check(p.t, err)
	return pods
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
spec: {%s, template: {metadata: {labels: {app: %[3]s}}, spec: {%[5]s, containers: [{%[6]s, name: app}]}}}`, version, kind, name, spec, pod, container), "{, ", "{")
}

func deployment(pod, container string) string {
	return workload("Deployment", "app", "", pod, container)
}

func probe(kind, path string) string {
	return kind + "Probe: {httpGet: {port: 8080, path: " + path + "}, periodSeconds: 1, failureThreshold: 300}"
}

func certificate(name, spec string) string {
	return "\n---\napiVersion: cert-manager.io/v1\nkind: Certificate\nmetadata: {name: " + name + ", namespace: NS}\nspec: {secretName: " + name + ", " + spec + "}"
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
		deployment("volumes: [{name: tls, secret: {secretName: serving}}]", "args: [--hook], volumeMounts: [{name: tls, mountPath: /tls}], "+probe("readiness", "/healthz")) +
		certificate("serving", "dnsNames: [hook.NS.svc], issuerRef: {name: ca}, privateKey: {algorithm: ECDSA}") + issuer("ca", "ca: {secretName: root}") +
		certificate("root", "commonName: root, isCA: true, issuerRef: {name: self}, privateKey: {algorithm: Ed25519}") + issuer("self", "selfSigned: {}") + `
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NS.example.com, annotations: {cert-manager.io/inject-ca-from: NS/serving}}
spec:
  group: NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: NS, name: hook}}}}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`
}

// faults gives manifests, and then what their error must say.
func faults() map[string][]string {
	edited := func(old, now string) string { return strings.Replace(operator(), old, now, 1) }
	return map[string][]string{
		"a wrong image":           {deployment("", "image: ap"), "pod app-", "(image ap)"},
		"a wrong command":         {deployment("", "command: [/ap]"), "cannot start", "/ap", "no such file"},
		"a wrong flag":            {deployment("", "args: [--wrong], "+probe("readiness", "/healthz")), "CrashLoopBackOff", "exit code 2", "flag provided but not defined: -wrong", "events of Pod"},
		"a crash without a probe": {deployment("", "args: [--wrong]"), "CrashLoopBackOff"},
		"a wrong webhook path":    {edited("path: /mutate", "path: /mutat"), "answers 404 for /mutat"},
		"a wrong readiness":       {deployment("", probe("readiness", "/ready")), "statuscode: 404", "/ready", "this is the first build"},
		"a wrong liveness":        {deployment("", probe("readiness", "/healthz")+", "+probe("liveness", "/live")), "/live on port 8080 answers 404"},
		"a wrong Secret":          {edited("secretName: serving}", "secretName: servin}"), `needs the Secret "servin"`, "the Certificates make root and serving"},
		"a wrong variable":        {deployment("", "envFrom: [{configMapRef: {name: absent}}]"), `needs the ConfigMap "absent"`},
		"a wrong account":         {deployment("serviceAccountName: absent", ""), `serviceaccount "absent" not found`},
		"a failed Job":            {workload("Job", "job", "", "", "args: [--wrong]"), "it failed", "flag provided but not defined"},
		"an unknown field":        {deployment("volumez: []", ""), "volumez"},
		"an invalid value":        {workload("Deployment", "app", "replicas: -1", "", ""), "spec.replicas"},
		"an unknown kind":         {"apiVersion: example.com/v1\nkind: Gadget\nmetadata: {name: a}", "no kind Gadget"},
		"a wrong Service":         {edited("name: hook, path", "name: hok, path"), "hok does not exist"},
		"a wrong Certificate":     {edited("NS/serving", "NS/servin"), "/servin, which does not exist"},
		"an issuer that we lack":  {issuer("acme", "acme: {}"), "only selfSigned and ca issuers"},
		"a field that we lack":    {certificate("a", "commonName: a, issuerRef: {name: a}, keystores: {}"), "keystores"},
	}
}

func (p project) operator() {
	p.apply(operator())
	p.expect("/apis/NS.example.com/v1/namespaces/NS/widgets/one", `"spec":{"seen":"by the webhook","size":9007199254740993}`)
	before := p.pods()[0].UID
	if p.apply(operator()); p.pods()[0].UID != before {
		p.t.Error("applying the same again replaced the pod")
	}
}

func (p project) editedService() {
	p.apply(operator())
	p.fails(strings.Replace(operator(), "targetPort: 9443", "targetPort: 9444", 1), "cannot reach it", "connection refused")
}

func (p project) editLoop() {
	ctx := p.t.Context()
	manifests := strings.Replace(operator(), "image: app", "image: edited:latest", 1) + workload("Deployment", "other", "", "", "") +
		"\n---\napiVersion: v1\nkind: Pod\nmetadata: {name: bare, namespace: NS}\nspec: {containers: [{name: app, image: edited}]}"
	first := p.load(p.t, "edited", "first")
	check(p.t, p.UseImages(ctx, []Image{first}))
	p.apply(manifests)
	before := p.pods() // app, bare and other
	lease := address{"coordination.k8s.io/v1", "Lease", "leases", p.namespace, "leader"}
	check(p.t, p.server.apply(ctx, lease, map[string]any{"apiVersion": lease.APIVersion, "kind": lease.Kind, "metadata": map[string]string{"name": lease.Name},
		"spec": map[string]string{"holderIdentity": before[0].Name + "_1"}}))
	if check(p.t, p.UseImages(ctx, []Image{first})); p.pods()[0].UID != before[0].UID {
		p.t.Error("an unchanged image replaced a pod")
	}

	check(p.t, p.UseImages(ctx, []Image{p.load(p.t, "edited", "second")}))
	check(p.t, p.AwaitReplaced(ctx, patience))
	after := p.pods()
	if len(after) != 3 || after[2].UID != before[2].UID {
		p.t.Fatalf("want the pod of another image kept, among three: %v", after)
	}
	for _, pod := range after[:2] {
		p.expect(podAddress(p.namespace, pod.Name).path()+"/log", "the second build")
	}
	p.expect(lease.path(), "not found")
	p.apply(manifests)
	if env, _ := p.ImageEnv(); fmt.Sprint(env) != "[KUBETEST_IMAGE_EDITED=edited]" {
		p.t.Errorf("the variables are %v", env)
	}
}

// mended covers both a new template, and a fix outside it that the failing pod would take long to notice.
func (p project) mended() {
	flags := func(flag string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: flags, namespace: NS}\ndata: {FLAG: " + flag + "}" +
			deployment("", `args: ["$(FLAG)"], envFrom: [{configMapRef: {name: flags}}], `+probe("readiness", "/healthz"))
	}
	p.fails(deployment("", "command: [/ap]"), "cannot start")
	p.fails(flags("--wrong"), "-wrong")
	p.apply(flags("--exit=false"))
}

func (p project) everyWorkload() {
	p.fails(workload("Job", "job", "", "", "args: [--wrong]"))
	ready := probe("readiness", "/healthz")
	p.apply(workload("StatefulSet", "set", "replicas: 2", "", ready) + workload("DaemonSet", "daemon", "", "", ready) + workload("Job", "job", "", "", "args: [--exit]") +
		"\n---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: unused, namespace: NS}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	var running, done int
	for _, pod := range p.pods() {
		if isReady(&pod) {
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
	ctx, theirs := p.t.Context(), address{"v1", "ConfigMap", "configmaps", "default", p.namespace + "-theirs"}
	check(p.t, p.server.apply(ctx, theirs, map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]string{"name": theirs.Name}}))
	for _, name := range []string{"theirs", "kept", "dropped"} {
		write(p.t, p.Dir+"/"+name+".yaml", configMap(name))
	}
	apply := func(resources string) {
		write(p.t, p.Dir+"/kustomization.yaml", "namePrefix: "+p.namespace+"-\nresources: ["+resources+"]")
		check(p.t, p.Apply(ctx, ".", patience))
	}
	const maps = "/api/v1/namespaces/default/configmaps/NS-"
	apply("theirs.yaml, kept.yaml, dropped.yaml")
	p.expect(maps+"dropped", `"uid"`)
	apply("kept.yaml")
	p.expect(maps+"dropped", "not found")
	other := p.Cluster
	other.Dir = p.t.TempDir()
	write(p.t, other.Dir+"/other.yaml", configMap(p.namespace+"-other"))
	check(p.t, other.Apply(ctx, ".", patience)) // the same words, but another directory
	p.expect(maps+"kept", `"uid"`)
	check(p.t, p.Remove(ctx))
	p.expect(maps+"kept", "not found")
	p.expect(maps+"theirs", `"uid"`)

	write(p.t, p.Dir+"/kustomization.yaml", "resources: [absent.yaml]")
	if err := p.Apply(ctx, ".", patience); events.ClassOf(err, "") != events.TestFailure || !strings.Contains(err.Error(), "absent.yaml") {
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
	if err := p.Apply(ctx, "m.yaml", patience); err == nil || events.ClassOf(err, "") != "" {
		p.t.Errorf("an interrupted apply blames somebody: %v", err)
	}
}

func (p project) certificates() {
	ctx, at := p.t.Context(), address{"v1", "Secret", "secrets", p.namespace, "leaf"}
	leaf := func(name string) string {
		return issuer("self", "selfSigned: {}") + certificate("leaf", "issuerRef: {name: self}, dnsNames: ["+name+"]")
	}
	read := func() (secret corev1.Secret) {
		if err := p.server.get(ctx, at, &secret); !apierrors.IsNotFound(err) {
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
	check(p.t, p.server.delete(ctx, at))
	clitest.Eventually(p.t, "the Secret to come back", func() bool { return len(read().Data["ca.crt"]) > 0 })
}
