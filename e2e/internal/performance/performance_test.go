package performance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

func TestGroupsAddUp(t *testing.T) {
	for _, pods := range []int{1, 4, 90, 121, 999, 3000} {
		for _, parts := range []int{1, 7} {
			sum := 0
			for _, share := range split(pods, parts) {
				for _, g := range mixedGroups("ns", share) {
					sum += g.size
				}
			}
			if sum != pods {
				t.Errorf("%d pods in %d namespaces came to %d", pods, parts, sum)
			}
		}
	}
	sizes := map[int]int{}
	for _, g := range mixedGroups("ns", 3000) {
		sizes[g.size]++
	}
	if got, want := fmt.Sprint(sizes), "map[5:300 30:25 250:3]"; got != want {
		t.Errorf("groups by size: %s, want %s", got, want)
	}
}

func metrics(t *testing.T, quick, slow int) histograms {
	text := "# TYPE " + requestMetric + " histogram\n"
	for _, verb := range []string{"POST", "WATCH"} {
		labels := fmt.Sprintf(`verb=%q,resource="pods",scope="resource"`, verb)
		text += fmt.Sprintf("%[1]s_bucket{%[2]s,le=\"1\"} %[3]d\n%[1]s_bucket{%[2]s,le=\"2\"} %[4]d\n"+
			"%[1]s_bucket{%[2]s,le=\"+Inf\"} %[4]d\n%[1]s_count{%[2]s} %[4]d\n",
			requestMetric, labels, quick, quick+slow)
	}
	parsed, err := parseMetrics([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestOnlyTheTrialsCallsCount(t *testing.T) {
	post := call{"POST", "pods", "", "resource"}
	before := metrics(t, 10000, 50)
	for slow, want := range map[int]time.Duration{0: 990 * time.Millisecond, 1: time.Second, 2: 1500 * time.Millisecond} {
		made, err := metrics(t, 10100-slow, 50+slow).since(before)
		if err != nil || len(made) != 1 {
			t.Fatalf("got %v, %v; want the POSTs alone", made, err)
		}
		if got := made[post].quantile(0.99).Round(time.Millisecond); got != want {
			t.Errorf("with %d slow calls in 100, p99 is %v, want %v", slow, got, want)
		}
	}
	if _, err := metrics(t, 5, 0).since(before); err == nil {
		t.Error("a restart of the API server went unnoticed")
	}
	if _, err := parseMetrics([]byte("other 1\n")); err == nil {
		t.Error("metrics without requests were accepted")
	}
}

func TestAPodThatTheWatchMissedIsTimedFromItsCreation(t *testing.T) {
	now := time.Now()
	tracker := newTracker()
	tracker.saw(sight(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: "a", CreationTimestamp: metav1.NewTime(now.Add(-9 * time.Second))},
		Spec:       corev1.PodSpec{NodeName: "n"},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}, now))
	if starts := tracker.take(); len(starts) != 1 || starts[0].ready.Sub(starts[0].created) != 9*time.Second {
		t.Errorf("got %v, want one start of 9s", starts)
	}
}

func TestAFailedDeletionLeavesNoNamespace(t *testing.T) {
	asked := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked <- path.Base(r.URL.Path); len(asked) == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	run := &trial{namespaces: []string{"a", "b"}, f: &framework.Framework{
		Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}), Info: control.Info{Timeouts: control.DefaultTimeouts()},
	}}
	if err := run.deleteNamespaces(t.Context()); err != nil || len(asked) != 3 {
		t.Fatalf("got %v after %d calls, want success after 3", err, len(asked))
	}
	if got := <-asked + <-asked + <-asked; got != "aba" {
		t.Errorf("the deletions were %s, want aba", got)
	}
}
