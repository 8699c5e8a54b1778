package apply

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubetest/kubetest/testutil/clitest"
)

const ownMaps = "/api/v1/namespaces/NS/configmaps/"

// settingsOf is a ConfigMap in the project's namespace.
func settingsOf(name, data string) string {
	return fmt.Sprintf("\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: NS}, data: {%s}}", name, data)
}

func (p project) uids() map[string]string {
	found := map[string]string{}
	for _, pod := range p.pods() {
		found[string(pod.UID)] = pod.Name
	}
	return found
}

func (p project) repeated() {
	ready := probe("readiness", "/healthz")
	manifests := func(data, container string) string {
		return settingsOf("s", data) + deployment("", ready+container) + workload("StatefulSet", "set", "replicas: 1", "", ready) +
			workload("Job", "job", "", "", "args: [--exit]") +
			"\n---\n{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: NS}, spec: {containers: [{name: app, image: app}]}}"
	}
	p.apply(manifests("a: x, b: x", ", env: [{name: DROPPED, value: x}]"))
	p.expectDrift("m", "")
	for _, edited := range []string{manifests("a: z", ", env: [{name: DROPPED, value: x}]"), manifests("a: z", "")} {
		before := p.uids()
		p.kubectl("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader, namespace: NS}, spec: {holderIdentity: "+
			p.pods()[0].Name+"_1}}", "create", "--filename=-")
		p.apply(edited)
		after := p.uids()
		for uid, name := range after {
			if before[uid] != "" || len(after) != 4 {
				p.t.Fatalf("%s was kept, or the pods are not four: %v", name, after)
			}
		}
		p.expect("/apis/coordination.k8s.io/v1/namespaces/NS/leases/leader", "not found")
	}
	p.expect(ownMaps+"s", `"data":{"a":"z"}`)
	if got := p.pods()[0].Spec.Containers[0].Env; len(got) > 0 {
		p.t.Errorf("a dropped variable is still there: %v", got)
	}
	p.kubectl("", "patch", "--namespace=NS", "configmap/s", `--patch={"data": {"a": "test"}}`)
	p.expectDrift("m", "ConfigMap NS/s was changed")
	p.kubectl("", "delete", "--namespace=NS", "configmap/s")
	p.expectDrift("m", "ConfigMap NS/s was deleted")
}

func (p project) secondStep() {
	ctx := p.t.Context()
	frozen := func(value string) string {
		return strings.Replace(settingsOf("frozen", "a: "+value), " data:", " immutable: true, data:", 1)
	}
	p.apply(frozen("x"))
	p.apply(settingsOf("s", "old: x") + frozen("z")) // a new cluster would take it
	check(p.t, p.step(ctx, Step{Name: "upgrade"}, settingsOf("s", "new: x")+settingsOf("added", "")))
	p.expect(ownMaps+"s", `"data":{"new":"x"}`)
	p.expectDrift("m", "")
	check(p.t, p.step(ctx, Step{Name: "upgrade"}, settingsOf("added", "")))
	p.expect(ownMaps+"s", `"data":{"old":"x"}`)
	p.expectIn(p.step(ctx, Step{Name: "upgrade"}, settingsOf("s", "new: x")+frozen("w")), "immutable")
	check(p.t, p.RemoveExcept(ctx, []string{"m"}))
	p.expect(ownMaps+"added", "not found")
	p.expectDrift("m", "ConfigMap NS/s was changed by a step that is gone")
}

func (p project) lenient() {
	manifests := func(last string) string {
		return deployment("", "image: simulated, env: [{name: A, value: x}"+last+"], ports: [{containerPort: 53}, {containerPort: 53}]") + `
---
{apiVersion: batch/v1, kind: Job, metadata: {generateName: seed-, resourceVersion: "7", annotations: null},
 spec: {template: {spec: {restartPolicy: Never, containers: [{name: seed, image: simulated}]}}}}`
	}
	for want, last := range map[int]string{2: ", {name: A, value: z}", 1: ""} {
		check(p.t, p.step(p.t.Context(), Step{Name: "m", Namespace: p.namespace}, manifests(last)))
		pods := p.pods()
		if len(pods) != 2 || len(pods[0].Spec.Containers[0].Env) != want || !strings.HasPrefix(pods[1].Name, "seed-") {
			p.t.Fatalf("want a pod with %d variables and that of one Job: %v", want, pods)
		}
	}
}

// slowStarts brings a Secret only when the step has long been waiting for it.
func (p project) slowStarts() {
	ended := make(chan error, 1)
	go func() { ended <- p.try(deployment("", "envFrom: [{secretRef: {name: late}}]"), patience) }()
	clitest.Eventually(p.t, "a line on the console", func() bool { return len(p.said.with(`WARN msg="m is waiting`)) > 0 })
	p.expectSaid(`needs the Secret "late"`)
	p.kubectl("", "create", "secret", "generic", "--namespace=NS", "late")
	check(p.t, <-ended)
}

func (p project) vanishingJob() {
	job := func(flag string) string {
		manifest := workload("Job", "job", "", "", "args: ["+flag+"]")
		return strings.Replace(manifest, "backoffLimit: 0", "backoffLimit: 0, ttlSecondsAfterFinished: 0", 1)
	}
	for range 3 {
		p.fails(job("--wrong"), "it failed")
	}
	p.apply(job("--exit"))
	p.expectDrift("m", "")
}

// simulatedWebhook is a webhook whose pod is simulated, for the resources of one group.
func simulatedWebhook(group string) string {
	return deployment("", "image: simulated") + `
---
{apiVersion: v1, kind: Service, metadata: {name: hook, namespace: NS},
 spec: {type: LoadBalancer, selector: {app: app}, ports: [{port: 443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NS}
webhooks:
- name: NS.example.com
  clientConfig: {service: {namespace: NS, name: hook}}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}}
  rules: [{operations: [CREATE, UPDATE], apiGroups: ["` + group + `"], apiVersions: [v1], resources: [secrets, widgets]}]
  timeoutSeconds: 1
  sideEffects: None
  admissionReviewVersions: [v1]`
}

func (p project) beforeASimulatedWebhook() {
	for _, edit := range []string{"first", "second"} {
		p.apply(strings.Replace(widgets, "{name: one}", "{name: one, namespace: NS, labels: {edit: "+edit+"}}", 1) +
			simulatedWebhook("NS.example.com"))
		p.expect("/apis/NS.example.com/v1/namespaces/NS/widgets/one", `"edit":"`+edit)
		p.expect("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/NS", `"failurePolicy":"Fail"`)
		p.expectDrift("m", "")
	}
}

func (p project) simulated() {
	p.apply(simulatedWebhook(""))
	p.expectSaid("will not answer, since the pods of Service NS/hook are simulated")
	p.expectSaid("--addons=loadbalancer")
	clitest.Eventually(p.t, "the webhook to be in force", func() bool {
		name := "s" + rand.String(5)
		err := p.step(p.t.Context(), Step{Name: name}, "{apiVersion: v1, kind: Secret, metadata: {name: "+name+", namespace: NS}}")
		if err != nil {
			p.expectIn(err, "must pass the webhook NS.example.com", "are simulated")
		}
		return err != nil
	})
}

// simulatedJob needs a cluster on which no program runs.
func (p project) simulatedJob() {
	manifests := workload("Job", "maker", "", "", "image: simulated") +
		deployment("", "image: simulated, envFrom: [{secretRef: {name: made}}]")
	p.fails(manifests, `needs the Secret "made"`, "these are simulated: Job NS/maker")
}

func (p project) noWait() {
	step := Step{Name: "m", Namespace: p.namespace, NoWait: true}
	check(p.t, p.step(p.t.Context(), step, deployment("nodeSelector: {gpu: big}", "")+widgets))
	p.expect("/apis/NS.example.com/v1/namespaces/NS/widgets/one", `"uid"`)
	p.expectDrift("m", "")
}

// widgets has a conversion webhook that nothing would ever call.
const widgets = `
---
{apiVersion: NS.example.com/v1, kind: Widget, metadata: {name: one}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NS.example.com}
spec:
  group: NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: NS, name: absent}}}}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`
