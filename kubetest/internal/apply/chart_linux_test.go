package apply

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest/kubetest/kubetest/internal/helm"
)

func hookPod(name, events, container string) string {
	return fmt.Sprintf("\n---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {helm.sh/hook: %s, "+
		"helm.sh/hook-delete-policy: 'before-hook-creation,hook-failed'}}, "+
		"spec: {restartPolicy: Never, containers: [{name: c, %s}]}}", name, events, container)
}

// writeChart makes one that has a CRD, a dependency next to it, and these templates.
func (p project) writeChart(templates string) (project, Chart) {
	if _, err := helm.Find(nil); err != nil {
		p.t.Skip(err)
	}
	p.Env = append(os.Environ(), "HELM_CACHE_HOME="+p.Dir+"/helm", "HELM_CONFIG_HOME="+p.Dir+"/helm", "HELM_DATA_HOME="+p.Dir+"/helm")
	p.Env = append(p.Env, "HOME="+p.Dir)
	_, crd, _ := strings.Cut(widgets, "{name: one}}")
	const db = "{name: db, version: 1.x, repository: 'file://../db'}"
	for file, content := range map[string]string{
		"shop/Chart.yaml":         "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [" + db + "]}",
		"shop/crds/widgets.yaml":  crd,
		"shop/templates/all.yaml": configMap("shop") + "data: {size: {{ .Values.size | quote }} }" + templates,
		"db/Chart.yaml":           "{apiVersion: v2, name: db, version: 1.2.0}",
		"db/templates/db.yaml":    configMap("db"),
		"small, really.yaml":      "size: small",
	} {
		write(p.t, p.Dir+"/"+file, p.named(content))
	}
	values := helm.Values{Files: []string{p.Dir + "/small, really.yaml"}}
	return p, Chart{Chart: helm.Chart{Ref: p.Dir + "/shop"}, Release: "shop", Values: values}
}

func (p project) install(name string, chart Chart) error {
	return p.Install(p.t.Context(), Step{Name: name, Namespace: p.namespace, Timeout: patience, Adopt: name == "adopt"}, chart)
}

func (p project) chart() {
	ctx := p.t.Context()
	p, chart := p.writeChart(deployment("", probe("readiness", "/healthz")) +
		hookPod("migrate", "post-install", "image: app, args: [--exit]") +
		hookPod("a-fails", "test", "image: app, args: [--wrong]") + hookPod("b-passes", "test", "image: app, args: [--exit]") +
		hookPod("c-simulated", "test", "image: simulated"))
	defer func() {
		if _, err := os.Stat(p.Dir + "/.kube"); err == nil {
			p.t.Error("helm has left its cache of the cluster in the home directory")
		}
	}()
	digestOf := func() string {
		sum, err := p.ChartDigest(ctx, chart)
		check(p.t, err)
		return sum
	}
	before := digestOf()
	check(p.t, p.install("install", chart))
	p.expect(ownMaps+"shop", `"size":"small"`)
	p.expect(ownMaps+"db", `"uid"`)
	p.expectDrift("install", "")

	p.kubectl(hookPod("a-fails", "test", "image: simulated"), "create", "--namespace=NS", "--filename=-") // as helm test leaves one
	var results []string
	check(p.t, p.TestRelease(ctx, Step{Name: "test", Namespace: p.namespace, Timeout: patience}, "shop", func(test ChartTest) {
		var log strings.Builder
		simulated, err := test.Run(ctx, &log)
		results = append(results, fmt.Sprintf("%s %t %t %.13s", test.Name, simulated, err == nil, log.String()))
	}))
	const want = "a-fails false false flag provided|b-passes false true this is the f|c-simulated true true "
	if got := strings.Join(results, "|"); got != want {
		p.t.Errorf("the tests gave %q, want %q", got, want)
	}

	upgrade := chart
	upgrade.Values.Set = map[string]string{"size": `a,b\c`}
	check(p.t, p.install("upgrade", upgrade))
	p.expect(ownMaps+"shop", `"size":"a,b\\c"`)
	p.expectDrift("install", "")
	check(p.t, p.RemoveExcept(ctx, []string{"install"}))
	p.expect(ownMaps+"shop", `"size":"small"`)

	same := digestOf()
	write(p.t, p.Dir+"/db/templates/db.yaml", configMap("db2")+hookPod("stuck", "pre-install", "image: unknown"))
	if _, err := os.Stat(p.Dir + "/shop/charts"); same != before || digestOf() == before || err == nil {
		p.t.Error("want a digest that follows the dependency's files alone, and nothing written into the chart")
	}
	leader := p.pods()[slices.IndexFunc(p.pods(), func(pod corev1.Pod) bool { return len(pod.OwnerReferences) > 0 })].Name
	p.kubectl("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader, namespace: NS}, spec: {holderIdentity: "+
		leader+"_1}}", "create", "--filename=-")
	p.expectIn(p.install("install", chart), "a hook cannot run", "Pod NS/stuck", "NotSimulated")
	p.expect("/api/v1/namespaces/NS/pods/"+leader, "not found")
	p.expect("/apis/coordination.k8s.io/v1/namespaces/NS/leases/leader", "not found")
	p.expect(ownMaps+"db", "not found")
	write(p.t, p.Dir+"/shop/crds/broken.yaml", "kind: CustomResourceDefinition\nmetadata:\n  {{- with .Values.labels }}\n")
	p.expectIn(p.install("install", chart), "crds/broken.yaml: document 1: ")
	p.removeAll()
	p.expect("/api/v1/namespaces/NS", "not found")
	p.expect("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.NS.example.com", "not found")
}

func (p project) sharedChart() {
	p, chart := p.writeChart("")
	p.kubectl(ownNamespace+settingsOf("db", "owner: them"), "create", "--filename=-")
	first, second := p.asGuest(), p.asGuest()
	held := func() string {
		return strings.Join(strings.Fields(p.kubectl("", "get", "--namespace=NS", "configmaps,secrets", "--output=name")), " ")
	}
	const untouched = "configmap/db configmap/" + rootCA
	p.expectIn(first.install("install", chart), "ConfigMap NS/db: it is not ours")
	check(p.t, first.install("adopt", chart))
	first.removeAll()
	if got := held(); got != untouched || strings.Contains(p.read(ownMaps+"db"), "helm") {
		p.t.Fatalf("after an adoption the namespace holds %s, and: %s", got, p.read(ownMaps+"db"))
	}

	// An uninstalled release has left this, just as the chart would make it.
	p.kubectl("", "label", "--namespace=NS", "configmap/db", "app.kubernetes.io/managed-by=Helm")
	p.kubectl("", "annotate", "--namespace=NS", "configmap/db", releaseNameKey+"=shop", releaseNamespaceKey+"=NS")
	p.expectIn(first.install("install", chart), "ConfigMap NS/db: it is not ours")

	p.kubectl("", "delete", "--namespace=NS", "configmap/db")
	var both sync.WaitGroup
	for _, run := range []project{first, second} {
		both.Go(func() {
			if err := run.install("install", chart); err != nil {
				p.t.Error(err)
			}
		})
	}
	both.Wait()
	first.removeAll()
	p.expect(ownMaps+"shop", `"size":"small"`)
	if second.removeAll(); held() != "configmap/"+rootCA {
		p.t.Fatalf("after two runs the namespace holds %s", held())
	}

	theirs := exec.Command("helm", "--kubeconfig="+p.Kubeconfig, "install", "--namespace="+p.namespace, "shop", p.Dir+"/db")
	theirs.Env = p.Env
	check(p.t, theirs.Run())
	p.expectIn(first.install("install", chart), "the release NS/shop: it is not ours")
	check(p.t, first.install("adopt", chart))
	p.expect(ownMaps+"shop", `"size":"small"`)
	first.removeAll()
	p.expect(ownMaps+"shop", "not found")
	p.expect(ownMaps+"db", `"uid"`)
}
