package local_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func (f fixture) identities(t *testing.T) {
	f.deploy(t, "audited")
	f.awaitDeployment(t, "audited")
	node := must(
		f.client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app=audited"}))(t).Items[0].Spec.NodeName
	want := []string{
		"create deployments/ by kubernetes-admin [kubeadm:cluster-admins system:authenticated]",
		"create pods/ by system:serviceaccount:kube-system:replicaset-controller [system:serviceaccounts " +
			"system:serviceaccounts:kube-system system:authenticated]",
		"create serviceaccounts/token by system:kube-controller-manager [system:authenticated]",
		"create pods/binding by system:kube-scheduler [system:authenticated]",
		"update pods/status by system:node:" + node + " [system:nodes system:authenticated]",
		"create nodes/ by system:node:node-1 [system:nodes system:authenticated]",
		"create leases/ by system:node:node-1 [system:nodes system:authenticated]",
	}
	check(t, kube.Until(patient(t), "the audit log", func(ctx context.Context) error {
		dir := t.TempDir()
		check(t, deployertest.As[deployers.LogCollector](t, f.deployer, f.ref).CollectLogs(ctx, f.ref, dir))
		for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(dir, "audit.log")))(t))) {
			var event struct {
				Verb      string
				User      authenticationv1.UserInfo
				ObjectRef struct{ Resource, Subresource string }
			}
			if json.Unmarshal([]byte(line), &event) == nil { // the last line may be unfinished
				seen := fmt.Sprintf("%s %s/%s by %s %v", event.Verb, event.ObjectRef.Resource,
					event.ObjectRef.Subresource, event.User.Username, event.User.Groups)
				want = slices.DeleteFunc(want, func(wanted string) bool { return wanted == seen })
			}
		}
		if len(want) > 0 {
			return fmt.Errorf("it lacks %q", want)
		}
		return nil
	}))
	check(t, f.client.AppsV1().Deployments("default").Delete(t.Context(), "audited", metav1.DeleteOptions{}))
}

// packing comes from another cluster, whose kubeconfig it names, and has no default scheduler.
const packing = "\ufeff" + `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
profiles:
- schedulerName: packer
  plugins: {score: {disabled: [{name: "*"}], enabled: [{name: NodeResourcesFit}]}}
  pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
`

// usersOptions each touch something that the deployer sets too.
func usersOptions(t *testing.T) deployers.Options {
	write := func(name, content string) string {
		path := filepath.Join(t.TempDir(), name)
		check(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	return deployers.Options{
		"apiserver-flags": "--token-auth-file=" + write("tokens.csv",
			"secret,somebody,1") + " --authorization-mode=Node,RBAC --enable-admission-plugins=AlwaysPullImages",
		"controller-manager-flags": "--use-service-account-credentials=true --controllers=*,-serviceaccount,-nodelifecycle",
		"scheduler-flags":          "--config=" + write("scheduler.yaml", packing),
		"disable-controllers":      "deployment",
		"node-labels":              "node-role.kubernetes.io/worker=true",
	}
}

func (f fixture) usersTokens(t *testing.T) {
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: "secret"}}
	if user := must(f.client.AuthenticationV1().TokenReviews().Create(t.Context(),
		review, metav1.CreateOptions{}))(t).Status.User; user.Username != "somebody" {
		t.Errorf("the user's token is that of %+v", user)
	}
}

func (f fixture) usersProfile(t *testing.T) {
	nodes := map[string]bool{}
	for _, name := range []string{"a", "b", "c"} {
		must(f.client.CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: corev1.PodSpec{SchedulerName: "packer", Containers: []corev1.Container{{
				Name: "c", Image: "pause:3.10", Resources: corev1.ResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
				},
			}}},
		}, metav1.CreateOptions{}))(t)
		pod := f.awaitPod(t, name, "Ready")
		if nodes[pod.Spec.NodeName] = true; pod.Spec.Containers[0].ImagePullPolicy != corev1.PullAlways {
			t.Error("the user's admission plugin is off")
		}
	}
	if len(nodes) != 1 {
		t.Errorf("the pods were spread over %v", nodes)
	}
}

func (f fixture) disabledController(t *testing.T) {
	f.deploy(t, "ignored")
	// Another controller acts on a later object meanwhile.
	must(f.client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: "later"},
	}, metav1.CreateOptions{}))(t)
	check(t, kube.Until(patient(t), "the root certificate", func(ctx context.Context) error {
		_, err := f.client.CoreV1().ConfigMaps("later").Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
		return err
	}))
	if sets := must(f.client.AppsV1().ReplicaSets("default").List(t.Context(), metav1.ListOptions{}))(t).Items; len(sets) > 0 {
		t.Errorf("the Deployment got the ReplicaSet %s", sets[0].Name)
	}
}

func TestAnAPIServerAloneEndsWhenItExpires(t *testing.T) {
	t.Parallel()
	c := config(t, deployers.Options{"disable-controllers": "all,scheduler", "apiserver-flags": "--authorization-mode=RBAC"})
	c.Spec.NoNodes = true
	var f fixture
	f.ref, _, f.deployer = deployertest.Up(t, c)
	f.client = must(kube.Client(f.ref.Kubeconfig()))(t)
	if nodes := must(f.client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items; len(nodes) > 0 ||
		f.pid(t, "kube-scheduler") != 0 || f.pid(t, "kube-controller-manager") != 0 {
		t.Errorf("it has a controller, a scheduler or %d nodes", len(nodes))
	}
	f.createPod(t, "admitted", "")

	f.ref.Expires = time.Now()
	check(t, deployertest.As[deployers.Expirer](t, f.deployer, f.ref).SetExpiry(t.Context(), f.ref))
	err := deployertest.As[deployers.Watcher](t, f.deployer, f.ref).Watch(patient(t), f.ref)
	if err == nil || errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "expired") {
		t.Errorf("Watch: %v", err)
	}
	clitest.Eventually(t, "the cluster's processes to end", func() bool { return len(must(proc.Tagged(f.ref.ID))(t)) == 0 })
}
