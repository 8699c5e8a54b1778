package podimage

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/artifacts/events"
)

const built, other = "sha256:built", "sha256:other"

// fake is a cluster with a StatefulSet for each pod, whose new pods get the image onNode.
type fake struct {
	Cluster
	onNode string
	held   string // the name of the workload that a step has applied

	mu               sync.Mutex
	pods             []corev1.Pod
	deleted, awaited []string
}

func newFake(t *testing.T, pods ...corev1.Pod) *fake {
	f := &fake{onNode: built, pods: pods}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(corev1.PodList{Items: f.pods})
	}))
	t.Cleanup(server.Close)
	client := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1})
	f.Cluster = Cluster{Client: client, StateDir: t.TempDir(), Workloads: f, Log: slog.New(slog.DiscardHandler)}
	f.Resolve = func(_ context.Context, _, reported string) (string, error) {
		return map[string]string{"app@sha256:ours": built, "import@sha256:theirs": other}[reported], nil
	}
	return f
}

func (f *fake) DeletePod(_ context.Context, old *corev1.Pod) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.deleted = append(f.deleted, old.Name)
	i := slices.IndexFunc(f.pods, func(p corev1.Pod) bool { return p.UID == old.UID })
	f.pods[i] = pod(old.Name, old.Spec.Containers[0].Image, f.onNode)
	return nil
}

func (f *fake) Await(_ context.Context, workloads []corev1.ObjectReference, _ time.Duration) error {
	for _, workload := range workloads {
		f.awaited = append(f.awaited, workload.Name)
	}
	return nil
}

func (f *fake) Holds(workload corev1.ObjectReference) bool { return workload.Name == f.held }

// command does what a command does before its first test.
func (f *fake) command(t *testing.T, images ...Image) (*Tracker, error) {
	tracker := NewTracker()
	if err := tracker.Use(t.Context(), f.Cluster, images); err != nil {
		t.Fatal(err)
	}
	return tracker, tracker.Prove(t.Context(), f.Cluster, time.Minute)
}

func (f *fake) usage(t *testing.T, tracker *Tracker) (usage Usage) {
	tracker.AddTo(t.Context(), f.Cluster, &usage)
	return usage
}

func pod(name, image, id string) corev1.Pod {
	owners := []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: name, Controller: new(true)}}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name, UID: types.UID(name + id), OwnerReferences: owners},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: image}}},
		Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "c", ImageID: id}}},
	}
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s: got %v, want %s", what, got, want)
	}
}

func TestPodsAreReplacedByTheirIDsWhateverWasLoadedBefore(t *testing.T) {
	app, f := Image{Name: "app", Digest: built}, newFake(t)
	_, err := f.command(t, app)
	expect(t, "on a new cluster", err, "<nil>")
	ended := pod("ended", "app", other)
	ended.Status.Phase = corev1.PodSucceeded
	f.pods = []corev1.Pod{
		pod("right", "app:latest", built), pod("pulled", "app", "app@sha256:ours"), pod("starting", "app", ""),
		pod("db", "db", other), ended,
		pod("a", "docker.io/library/app", other), pod("b", "app", "import@sha256:theirs"), pod("c", "app", "app@sha256:collected"),
	}
	tracker, err := f.command(t, app)
	expect(t, "after another load", err, "<nil>")
	expect(t, "replaced", slices.Sorted(slices.Values(f.deleted)), "[a b c]")
	expect(t, "awaited", f.awaited, "[a b c]")
	expect(t, "usage", f.usage(t, tracker).Images(), "[{app sha256:built 5}]")
	expect(t, "wrong", f.usage(t, tracker).Wrong(), "")

	tracker.Observe(new(pod("late", "app", other)))
	expect(t, "wrong", f.usage(t, tracker).Wrong(), "the pod ns/late runs sha256:other as app, and not the job's sha256:built")

	f.onNode, f.pods = "sha256:third", []corev1.Pod{pod("a", "app", other)}
	_, err = f.command(t, app)
	expect(t, "a pod that stays wrong", err, "the pod ns/a runs sha256:third as app, and not the job's sha256:built")
	expect(t, "its class", events.ClassOf(err, ""), "failed")
}

func TestANewImageReplacesPodsAtOnceUnlessAStepWill(t *testing.T) {
	f := newFake(t, pod("applied", "app", other), pod("operand", "app", other), pod("unknown", "app", "app@sha256:any"))
	f.held, f.Resolve, f.onNode = "applied", nil, "app@sha256:new"
	expect(t, "Use", NewTracker().Use(t.Context(), f.Cluster, []Image{{Name: "app", Digest: built}}), "<nil>")
	expect(t, "replaced", slices.Sorted(slices.Values(f.deleted)), "[operand unknown]")
	// That command was interrupted. Where an ID cannot be known, a pod that came after the load has the image.
	_, err := f.command(t, Image{Name: "app", Digest: built})
	expect(t, "the next command", err, "<nil>")
	expect(t, "replaced", f.deleted[2:], "[applied]")
	expect(t, "awaited", f.awaited, "[operand unknown applied]")
}

func TestAnImageThatNoPodRanIsNamedWithThoseThatRan(t *testing.T) {
	images := []Image{{Name: "app", Digest: built}, {Name: "job", Digest: other}, {Name: "tool", Digest: "sha256:tool", Optional: true}}
	f := newFake(t, pod("a", "example.com/app:v1", "sha256:theirs"), pod("job", "job", other))
	for range 2 { // the second command keeps the set-up, whose Job is gone by then
		tracker, err := f.command(t, images...)
		expect(t, "Prove", err, "<nil>")
		expect(t, "unused", f.usage(t, tracker).Unused(), "no pod ran the image app, so it was not tested; pods ran example.com/app:v1")
		f.pods = f.pods[:1]
	}
}

func TestAPushedImageMustBeNamedAsItWasPushedUnlessThePodMayBeAnothers(t *testing.T) {
	app := Image{Name: "app", Digest: built, Pushed: "registry.test/app:kubetest-1"}
	f := newFake(t, pod("ours", app.Pushed, "app@sha256:ours"), pod("a", "app", other))
	_, err := f.command(t, app)
	expect(t, "on our cluster", err,
		"the pod ns/a names app, which this cluster knows as registry.test/app:kubetest-1; commands find that in KUBETEST_IMAGE_APP")
	f.Shared = true
	tracker, err := f.command(t, app)
	expect(t, "on a shared one", fmt.Sprint(err, f.deleted, f.usage(t, tracker).Images()), "<nil> [] [{app sha256:built 1}]")
}

func TestObjectsGetTheNamesThatTheClusterKnows(t *testing.T) {
	var object unstructured.Unstructured
	err := yaml.Unmarshal([]byte(`
containers: [{name: db, image: docker.io/library/app:v1, imagePullPolicy: Never, args: [app:v1, app, ko://m.test/cmd/Say]}, {image: tool}]
`), &object.Object)
	objects := []*unstructured.Unstructured{&object}
	expect(t, "ko names", fmt.Sprint(KoNames(objects), err), "[ko://m.test/cmd/Say] <nil>")
	tracker, _ := newFake(t).command(t, Image{Name: "app:v1", Digest: "sha256:1", Pushed: "r.test/app:x"},
		Image{Name: "ko://m.test/cmd/Say", Digest: "sha256:2"}, Image{Name: "tool", Digest: "sha256:3"})
	tracker.Rewrite(objects)
	text, _ := json.Marshal(object.Object)
	expect(t, "object", strings.ReplaceAll(string(text), `"`, ""),
		"{containers:[{args:[r.test/app:x,app,ko.local/m-test/cmd/say:kubetest-2],"+
			"image:r.test/app:x,imagePullPolicy:IfNotPresent,name:db},{image:tool}]}")
}

func TestTheImagesOfTheFirstReleasesRecordAreKnown(t *testing.T) {
	dir := t.TempDir()
	record := `{"schema":1,"images":[{"name":"example.com/my-app:v1","digest":"sha256:1","pushed":"r.test/my-app:x"},
		{"name":"db","digest":"sha256:2"}]}`
	expect(t, "write", os.WriteFile(dir+"/applied.json", []byte(record), 0o600), "<nil>")
	expect(t, "variables", fmt.Sprint(Variables(dir)), "[KUBETEST_IMAGE_MY_APP=r.test/my-app:x KUBETEST_IMAGE_DB=db] <nil>")
}
