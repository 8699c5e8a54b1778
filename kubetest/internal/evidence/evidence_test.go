package evidence_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/evidence"
)

// server is an API server with pods and their logs, in the orders that a real cluster gives only
// by chance. test/reports has the same against a real one.
type server struct {
	kubeconfig string
	changes    chan string // for the watch of pods
	logsRead   chan string

	mu   sync.Mutex
	logs map[string]string // by pod
}

func newServer(t *testing.T) *server {
	s := &server{changes: make(chan string), logsRead: make(chan string, 100), logs: map[string]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/namespaces/{namespace}/pods/{pod}/log", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if text, ok := s.logs[r.PathValue("pod")]; ok {
			fmt.Fprint(w, text)
		} else {
			http.NotFound(w, r)
		}
		s.logsRead <- r.PathValue("pod")
	})
	mux.HandleFunc("/api/v1/pods", func(w http.ResponseWriter, r *http.Request) {
		for r.FormValue("watch") != "" {
			select {
			case change := <-s.changes:
				fmt.Fprintln(w, change)
				_ = http.NewResponseController(w).Flush()
			case <-r.Context().Done():
				return
			}
		}
	})
	api := httptest.NewServer(mux)
	t.Cleanup(api.Close)
	s.kubeconfig = kubeconfig(t, api.URL)
	return s
}

func kubeconfig(t *testing.T, url string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := "{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: '" + url + "'}}]}"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (s *server) send(change, namespace, name, metadata, status string) {
	s.changes <- fmt.Sprintf(`{"type":%q,"object":{"metadata":{"namespace":%q,"name":%q,"uid":%[3]q%s},"status":%s}}`, change, namespace, name, metadata, status)
}

func (s *server) setLog(pod, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logs[pod] = text; text == "" {
		delete(s.logs, pod)
	}
}

type sink chan events.Event

func (s sink) Emit(e events.Event) { s <- e }

const (
	ready    = `{"conditions":[{"type":"Ready","status":"True"}],"containerStatuses":[{"name":"main","containerID":"real://1","state":{"running":{}}}]}`
	stopping = `{"conditions":[{"type":"Ready","status":"False"}],"containerStatuses":[{"name":"main","containerID":"real://1","state":{"running":{}}}]}`
	crashing = `{"containerStatuses":[{"name":"main","containerID":"real://1","state":{"waiting":{"reason":"CrashLoopBackOff"}},"lastState":{"terminated":{"reason":"Error","exitCode":2}}}]}`
	waiting  = `{"containerStatuses":[{"name":"main","state":{"waiting":{"reason":"NotSimulated","message":"use --simulate"}}}]}`
	deleting = `,"deletionTimestamp":"2030-01-01T00:00:00Z"`
)

func TestAFailureShowsThePodsThatItsTestHasDeleted(t *testing.T) {
	s, got, dir := newServer(t), make(sink, 10), t.TempDir()
	w := evidence.Watch(t.Context(), evidence.Cluster{Name: "dev", Kubeconfig: s.kubeconfig, LogDir: dir}, got)
	started := time.Now()
	for pod, text := range map[string]string{"operator": "reconcile failed\n", "crasher": "panic: no config\n", "dns": "not the user's\n"} {
		s.setLog(pod, text)
	}
	s.send("ADDED", "system", "operator", "", ready)
	s.send("ADDED", "kube-system", "dns", "", ready)
	s.send("ADDED", "test-1", "healthy", "", ready)
	s.send("MODIFIED", "test-1", "healthy", deleting, stopping)
	<-s.logsRead
	s.send("ADDED", "test-1", "crasher", "", crashing)
	s.send("MODIFIED", "test-1", "crasher", deleting, crashing)
	<-s.logsRead
	s.setLog("crasher", "")
	s.send("DELETED", "test-1", "crasher", deleting, `{"phase":"Failed"}`)
	s.send("ADDED", "test-2", "last", "", waiting)
	if e := <-got; !cmp.Equal(e.Simulation.Waiting, []events.Container{{Pod: "test-2/last", Name: "main", Message: "use --simulate"}}) {
		t.Errorf("a waiting container gave %+v", e.Simulation)
	}

	failed := events.Test{ID: "1", Step: "e2e", Status: events.Failed, Started: started, Message: "no answer in test-1"}
	w.Emit(events.Event{Step: &events.Step{Name: "e2e", Status: events.Running}})
	w.Emit(events.Event{Spec: &failed})
	w.Emit(events.Event{Spec: &failed})
	w.Emit(events.Event{Spec: &events.Test{ID: "2", Cluster: "other", Status: events.Failed}})
	w.Emit(events.Event{Step: &events.Step{Name: "e2e", Status: events.Failed}})
	if err := w.Stop(t.Context()); err != nil || len(got) != 1 {
		t.Fatalf("%d events for one failure, %v", len(got), err)
	}
	want := &events.Evidence{
		Test: &events.Key{Step: "e2e", ID: "1"},
		Pods: []events.UnreadyPod{
			{Pod: "test-1/crasher", Reason: "CrashLoopBackOff", Message: "container main exited with 2 (Error) and was restarted 0 times."},
			{Pod: "test-2/last", Reason: "NotSimulated", Message: "use --simulate"},
		},
		Logs: []events.LogTail{{Pod: "test-1/crasher", Container: "main", Text: "panic: no config\n"}, {Pod: "system/operator", Container: "main", Text: "reconcile failed\n"}},
	}
	if diff := cmp.Diff(want, (<-got).Evidence); diff != "" {
		t.Error(diff)
	}
	if saved, err := os.ReadFile(filepath.Join(dir, "objects/test-1/pods.deleted.yaml")); !strings.Contains(string(saved), "kind: Pod\n") {
		t.Errorf("the deleted pod was saved as %q, %v", saved, err)
	}
}

func TestSimulatedContainersAreNamedUpToALimit(t *testing.T) {
	s, got := newServer(t), make(sink, 2*events.MaxListed)
	w := evidence.Watch(t.Context(), evidence.Cluster{Kubeconfig: s.kubeconfig}, got)
	const simulated = `{"containerStatuses":[{"name":"main","image":%q,"containerID":"hollow://1","state":{"running":{}}}]}`
	s.send("ADDED", "add-on", "placeholder", "", fmt.Sprintf(simulated, "kubetest.invalid/dns"))
	for i := range 2 * (events.MaxListed + 3) {
		s.send("MODIFIED", "default", fmt.Sprint("web-", i/2), "", fmt.Sprintf(simulated, "nginx"))
	}
	s.send("ADDED", "default", "last", "", waiting)
	var fold events.Fold
	for len(fold.Result().Simulation.Waiting) == 0 {
		fold.Add(<-got)
	}
	s.send("MODIFIED", "default", "last", "", ready)
	if fold.Add(<-got); len(fold.Result().Simulation.Waiting) != 0 {
		t.Error("a container that has started still waits")
	}
	if err := w.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	fold.Add(<-got)
	lines := fold.Result().Simulation.SimulatedLines()
	if len(lines) != events.MaxListed+1 || lines[0] != "default/web-0: container main (nginx) was simulated, not run" || lines[events.MaxListed] != "and 3 more containers" {
		t.Errorf("got %q", lines)
	}
}

func TestADeadAPIServerCostsEvidenceAndFailsNothing(t *testing.T) {
	dead := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer dead.Close()
	for _, config := range []string{kubeconfig(t, dead.URL), filepath.Join(t.TempDir(), "absent")} {
		dir := t.TempDir()
		w := evidence.Watch(t.Context(), evidence.Cluster{Kubeconfig: config, LogDir: dir}, make(sink))
		w.Emit(events.Event{Step: &events.Step{Name: "apply", Status: events.Failed}})
		for _, err := range []error{w.Stop(t.Context()), w.Stop(t.Context()), evidence.Dump(t.Context(), config, dir, time.Now())} {
			if err != nil {
				t.Error(err)
			}
		}
		if missing, err := os.ReadFile(filepath.Join(dir, "missing-objects.txt")); len(missing) == 0 {
			t.Errorf("nothing says what is missing: %v", err)
		}
	}
}
