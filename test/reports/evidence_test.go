package reports

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// tidyTest fails, and removes what would explain that.
const tidyTest = `#!/bin/sh -e
kubectl create namespace shop
kubectl apply -f - <<END
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
END
kubectl wait --timeout=5m --for=condition=Established crd/widgets.example.com
kubectl -n shop wait --timeout=5m --for=create serviceaccount/default
for name in kept gone; do kubectl -n shop apply -f - <<END
{apiVersion: example.com/v1, kind: Widget, metadata: {name: $name}, colour: teal}
---
{apiVersion: v1, kind: Secret, metadata: {name: $name}, stringData: {pin: only-in-the-cluster}}
END
done
kubectl -n shop run web --image=nginx
kubectl -n shop run own --image=example.com/shop
kubectl -n shop run homeless --image=nginx --overrides='{"spec": {"nodeSelector": {"no": "such"}}}'
kubectl -n shop wait --timeout=5m --for=condition=Ready pod/web
kubectl -n shop wait --timeout=5m --for=jsonpath='{.status.containerStatuses[0].state.waiting.reason}'=NotSimulated pod/own
until kubectl -n shop get events --field-selector=reason=FailedScheduling -o name | grep -q .; do sleep 0.1; done
kubectl -n shop run db --image=nginx --env=DB_PASSWORD=only-in-the-cluster
echo seen >"$ARTIFACTS/note.txt"
kubectl -n shop wait --timeout=5m --for=condition=Ready pod/db
cp "$KUBECONFIG" theirs
sleep 1 # creation times are in whole seconds
"$KUBETEST" --deployment=existing --kubeconfig=theirs --dump=guest -- kubectl create configmap mine
kubectl -n shop delete --now widget/gone secret/gone pod/own pod/homeless
exit 1
`

func TestAFailureIsExplainedAfterItsTestHasTidiedUp(t *testing.T) {
	t.Parallel()
	clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
	binary := clitest.Binary(t)
	s := clitest.NewFor(t, binary)
	s.Env = append(s.Env, "KUBETEST="+binary)
	s.Run("--deployment=local", "--nodes=1", "--up", "--down", "--test-cmd="+s.Write("test.sh", tidyTest)).
		Expect(1, "note  pod shop/own: ", "hollow nodes cannot run container own of pod shop/own", "--test-cmd=./test.sh")

	result := s.Result("_artifacts")
	found := result.Specs[0].Evidence
	if found == nil {
		t.Fatalf("no evidence in %+v", result.Specs[0])
	}
	var pods []string
	for _, pod := range found.Pods {
		pods = append(pods, pod.Pod+" "+pod.Reason)
	}
	if slices.Sort(pods); fmt.Sprint(pods, found.Files) != "[shop/homeless Unschedulable shop/own NotSimulated] [note.txt]" {
		t.Errorf("the pods are %q and the files %q", pods, found.Files)
	}
	if !slices.ContainsFunc(found.Warnings,
		func(w events.Warning) bool { return w.Object == "Pod shop/homeless" && w.Reason == "FailedScheduling" }) {
		t.Errorf("the warnings are %v", found.Warnings)
	}
	const objects = "logs/cluster/objects/shop/"
	for name, want := range map[string]string{
		objects + "widgets.example.com.yaml":         "name: kept",
		objects + "widgets.example.com.deleted.yaml": "colour: teal",
		objects + "secrets.yaml":                     "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: kept\n  namespace: shop\n",
		objects + "secrets.deleted.yaml":             "name: gone",
		objects + "pods.deleted.yaml":                "image: example.com/shop",
		"logs/cluster/pods.yaml":                     "name: web",
		"junit_specs.xml":                            `name="simulated-container" value="shop/web: container web`,
		"report.html":                                "FailedScheduling",
	} {
		if got := s.Read("_artifacts/" + name); !strings.Contains(got, want) || strings.Contains(got, "only-in-the-cluster") ||
			strings.Contains(got, "b25seS1p") {
			t.Errorf("%s lacks %q, or has a Secret's data:\n%.2000s", name, want, got)
		}
	}
	// The guest was on a cluster that is not its own.
	if got := s.Read("guest/logs/cluster/pods.yaml") + s.Read("guest/logs/cluster/events.yaml"); strings.Contains(got, "shop") {
		t.Errorf("a namespace that the run did not touch was collected:\n%.2000s", got)
	}
	if got := s.Read("guest/logs/cluster/objects/default/configmaps.yaml"); !strings.Contains(got, "name: mine") {
		t.Errorf("the guest's own object was saved as %q", got)
	}
	s.AssertClean()
}
