package local_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/internal/kube"
)

// fixture is one cluster, which the subtests of TestCluster use in turn.
type fixture struct {
	ref      deployers.Ref
	deployer deployers.Deployer
	client   kubernetes.Interface
}

func TestCluster(t *testing.T) {
	t.Parallel()
	c := config(t, deployers.Options{"node-zones": "east,west", "node-labels": "pool=test", "audit-log": "true"})
	c.Use = func(t *testing.T, ref deployers.Ref, deployer deployers.Deployer) {
		fixture{ref, deployer, must(kube.Client(ref.Kubeconfig()))(t)}.use(t)
	}
	deployertest.Run(t, c)
}

func (f fixture) use(t *testing.T) {
	t.Run("what a new kind owns is collected", f.newKind)
	t.Run("RBAC is on", f.rbac)
	t.Run("etcd and the daemon are closed to other users", f.closedToOthers)
	t.Run("the API server is certified for its endpoint", f.certifiedForItsEndpoint)
	t.Run("pods run and go", f.pods)
	t.Run("everybody has the identity that kubeadm gives", f.identities)
	t.Run("a pod waits for its volume", f.volumes)
	t.Run("a node stops and starts", f.stopNode)
	t.Run("the cluster grows and shrinks", f.resize)
	t.Run("components stop and start", f.components)
	t.Run("the control plane grows and shrinks", f.replicas)
	t.Run("an upgrade that fails names its cause", f.failedUpgrades)
	t.Run("a drain waits for a disruption budget", f.drain)
	t.Run("deaths are reported", f.deaths)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func (f fixture) node(t *testing.T, name string) *corev1.Node {
	return must(f.client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{}))(t)
}

func (f fixture) createPod(t *testing.T, name, node string, volumes ...corev1.Volume) {
	container := corev1.Container{Name: "c", Image: "pause"}
	for _, volume := range volumes {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: "/" + volume.Name})
	}
	must(f.client.CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{NodeName: node, Volumes: volumes, Containers: []corev1.Container{container}},
	}, metav1.CreateOptions{}))(t)
}

// awaitPod waits for "Ready", "gone", or the phase of a pod that its node has seen and that is not Ready.
func (f fixture) awaitPod(t *testing.T, name, want string) (pod *corev1.Pod) {
	t.Helper()
	check(t, kube.Until(patient(t), name+" to be "+want, func(ctx context.Context) (err error) {
		pod, err = f.client.CoreV1().Pods("default").Get(ctx, name, metav1.GetOptions{})
		state := "unseen"
		switch {
		case apierrors.IsNotFound(err):
			state = "gone"
		case err != nil:
			return err
		case slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == "Ready" && c.Status == "True"
		}):
			state = "Ready"
		case pod.Status.StartTime != nil:
			state = string(pod.Status.Phase)
		}
		if state != want {
			return errors.New(state)
		}
		return nil
	}))
	return pod
}

func (f fixture) rbac(t *testing.T) {
	config := must(kube.Config(f.ref.Kubeconfig()))(t)
	config.Impersonate = rest.ImpersonationConfig{UserName: "nobody"}
	if _, err := kubernetes.NewForConfigOrDie(config).CoreV1().Secrets("").List(t.Context(),
		metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("a user without roles listed secrets: %v", err)
	}
}

func (f fixture) pods(t *testing.T) {
	if labels := f.node(t, "node-1").Labels; labels[corev1.LabelTopologyZone] != "west" || labels["pool"] != "test" {
		t.Errorf("node-1 has the labels %v", labels)
	}
	f.createPod(t, "first", "node-0")
	f.createPod(t, "second", "node-0")
	first, second := f.awaitPod(t, "first", "Ready"), f.awaitPod(t, "second", "Ready")
	if first.Status.PodIP == second.Status.PodIP || !strings.HasPrefix(first.Status.PodIP, "10.64.0.") {
		t.Errorf("the pods have the addresses %q and %q", first.Status.PodIP, second.Status.PodIP)
	}
	log, err := f.client.CoreV1().Pods("default").GetLogs("first", &corev1.PodLogOptions{}).DoRaw(t.Context())
	if err != nil || !strings.Contains(string(log), "is simulated") {
		t.Errorf("asking for logs gave %q, %v", log, err)
	}
	check(t, f.client.CoreV1().Pods("default").Delete(t.Context(), "first", metav1.DeleteOptions{}))
	f.awaitPod(t, "first", "gone")
}

// volumes plays the CSI attacher under the real attach/detach controller.
func (f fixture) volumes(t *testing.T) {
	ctx, size := patient(t), corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	must(f.client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: "disk"},
		Spec: corev1.PersistentVolumeSpec{Capacity: size, AccessModes: modes, PersistentVolumeSource: corev1.PersistentVolumeSource{
			CSI: &corev1.CSIPersistentVolumeSource{Driver: "test.example.com", VolumeHandle: "d1"},
		}},
	}, metav1.CreateOptions{}))(t)
	must(f.client.CoreV1().PersistentVolumeClaims("default").Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "disk"},
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}, metav1.CreateOptions{}))(t)
	inUse := func(want string) {
		check(t, kube.Until(ctx, "the volumes in use to be "+want, func(context.Context) error {
			if got := fmt.Sprint(f.node(t, "node-0").Status.VolumesInUse); got != want {
				return errors.New(got)
			}
			return nil
		}))
	}
	check(t, kube.Until(ctx, "the claim to be bound", func(ctx context.Context) error {
		if claim := must(f.client.CoreV1().PersistentVolumeClaims("default").Get(ctx,
			"disk", metav1.GetOptions{}))(t); claim.Status.Phase != corev1.ClaimBound {
			return errors.New(string(claim.Status.Phase))
		}
		return nil
	}))
	f.createPod(t, "mounter", "node-0", corev1.Volume{Name: "v", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "disk"},
	}})
	inUse("[kubernetes.io/csi/test.example.com^d1]")
	var attachment string
	check(t, kube.Until(ctx, "a VolumeAttachment", func(ctx context.Context) error {
		for _, item := range must(f.client.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{}))(t).Items {
			attachment = item.Name
			return nil
		}
		return errors.New("none")
	}))
	f.awaitPod(t, "mounter", "Pending")
	must(f.client.StorageV1().VolumeAttachments().Patch(ctx, attachment, types.MergePatchType,
		[]byte(`{"status":{"attached":true}}`), metav1.PatchOptions{}, "status"))(t)
	f.awaitPod(t, "mounter", "Ready")
	check(t, f.client.CoreV1().Pods("default").Delete(ctx, "mounter", *metav1.NewDeleteOptions(0)))
	inUse("[]")
}

func (f fixture) stopNode(t *testing.T) {
	ctx, stopper := patient(t), deployertest.As[deployers.NodeStopper](t, f.deployer, f.ref)
	must(f.client.CoreV1().Nodes().Patch(ctx, "node-1", types.MergePatchType,
		[]byte(`{"metadata":{"labels":{"mine":"yes"}}}`), metav1.PatchOptions{}))(t)
	f.createPod(t, "stranded", "node-1")
	f.awaitPod(t, "stranded", "Ready")
	check(t, stopper.StopNode(ctx, f.ref, "node-1"))
	if kube.NodeReady(f.node(t, "node-1")) == nil {
		t.Error("a stopped node is Ready")
	}
	f.awaitPod(t, "stranded", "Running")
	// A taint that was still on its way would land after StartNode has returned.
	check(t, kube.Until(ctx, "the node controller to taint the node", func(context.Context) error {
		taints := f.node(t, "node-1").Spec.Taints
		for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
			if !slices.ContainsFunc(taints, func(taint corev1.Taint) bool {
				return taint.Key == corev1.TaintNodeUnreachable && taint.Effect == effect
			}) {
				return fmt.Errorf("it has the taints %v", taints)
			}
		}
		return nil
	}))
	check(t, stopper.StartNode(ctx, f.ref, "node-1"))
	check(t, kube.NodeReady(f.node(t, "node-1")))
	f.awaitPod(t, "stranded", "Ready")
	if f.node(t, "node-1").Labels["mine"] != "yes" {
		t.Error("the node lost a label that is not its own")
	}
	if err := stopper.StopNode(ctx, f.ref, "node-9"); err == nil || !strings.Contains(err.Error(), "node-9") {
		t.Errorf("stopping a node that does not exist: %v", err)
	}
}

func (f fixture) resize(t *testing.T) {
	for _, size := range []int{5, 2, 5, 3} {
		check(t, deployertest.As[deployers.Resizer](t, f.deployer, f.ref).Resize(patient(t), f.ref, size))
		nodes := must(f.client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items
		if len(nodes) != size {
			t.Fatalf("%d nodes, want %d", len(nodes), size)
		}
		check(t, kube.NodeReady(&nodes[size-1]))
		if size == 5 {
			f.createPod(t, "tenant", "node-4")
			f.awaitPod(t, "tenant", "Ready")
		} else {
			f.awaitPod(t, "tenant", "gone")
		}
	}
}

func (f fixture) deploy(t *testing.T, name string) {
	labels := map[string]string{"app": name}
	must(f.client.AppsV1().Deployments("default").Create(t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Name: "c", Image: "pause"}},
			},
		}},
	}, metav1.CreateOptions{}))(t)
}

func (f fixture) awaitDeployment(t *testing.T, name string) {
	check(t, kube.Until(patient(t), "the Deployment "+name, func(ctx context.Context) error {
		deployment, err := f.client.AppsV1().Deployments("default").Get(ctx, name, metav1.GetOptions{})
		if err == nil && deployment.Status.ReadyReplicas != 1 {
			return errors.New(deployment.Status.String())
		}
		return err
	}))
}

func (f fixture) components(t *testing.T) {
	ctx, stopper := patient(t), deployertest.As[deployers.ComponentStopper](t, f.deployer, f.ref)
	check(t, stopper.StopComponent(ctx, f.ref, "kube-controller-manager"))
	if f.pid(t, "kube-controller-manager") != 0 {
		t.Error("the controller manager still runs")
	}
	f.deploy(t, "meanwhile")
	check(t, stopper.StartComponent(ctx, f.ref, "kube-controller-manager"))
	f.awaitDeployment(t, "meanwhile")

	before := f.pid(t, "kube-controller-manager")
	check(t, stopper.StopComponent(ctx, f.ref, "kube-apiserver"))
	check(t, stopper.StartComponent(ctx, f.ref, "kube-apiserver"))
	if now := f.pid(t, "kube-controller-manager"); now == before || now == 0 {
		t.Errorf("the controller manager was process %d before the outage, and is %d after it", before, now)
	}
	if err := stopper.StopComponent(ctx, f.ref, "kubelet"); err == nil || !strings.Contains(err.Error(), "kube-scheduler") {
		t.Errorf("stopping an unknown component: %v", err)
	}
}

// replicas removes the oldest first, so that the data must really have been replicated.
func (f fixture) replicas(t *testing.T) {
	ctx, replicator := patient(t), deployertest.As[deployers.Replicator](t, f.deployer, f.ref)
	for _, zone := range []string{"", "west"} {
		must(replicator.AddReplica(ctx, f.ref, zone))(t)
	}
	replicas := must(replicator.Replicas(ctx, f.ref))(t)
	if got, want := fmt.Sprint(replicas), "[{control-plane-0 east} {control-plane-1 east} {control-plane-2 west}]"; got != want {
		t.Fatalf("replicas: %s, want %s", got, want)
	}
	for _, replica := range replicas[:2] {
		check(t, replicator.RemoveReplica(ctx, f.ref, replica.Name))
	}
	f.awaitPod(t, "second", "Ready")
	f.deploy(t, "afterwards")
	f.awaitDeployment(t, "afterwards")
	if err := replicator.RemoveReplica(ctx, f.ref, replicas[2].Name); err == nil {
		t.Error("the last replica was removed")
	}
}
