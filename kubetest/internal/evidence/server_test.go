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

	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/evidence"
)

// server is an API server with pods, their logs and namespaces, in the orders that a real
// cluster gives only by chance. test/reports has the same against a real one.
type server struct {
	t       *testing.T
	cluster evidence.Cluster
	dir     string
	seen    chan string // the pods that the watcher was given
	got     sink

	mu      sync.Mutex
	changes chan string       // for the watch of pods; each watcher has its own
	logs    map[string]string // by pod, with ".previous" for the run before
}

func newServer(t *testing.T) *server {
	s := &server{
		t: t, dir: t.TempDir(), logs: map[string]string{}, seen: make(chan string, 1000), got: make(sink, 1000),
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/namespaces/{namespace}/pods/{pod}/log", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if text, ok := s.logs[r.PathValue("pod")+map[string]string{"true": ".previous"}[r.FormValue("previous")]]; ok {
			fmt.Fprint(w, text)
		} else {
			http.NotFound(w, r)
		}
	})
	mux.HandleFunc("/api/v1/namespaces/{namespace}/secrets/login", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"Secret","data":{"pin":"b3BlbiBzZXNhbWU="}}`) // open sesame
	})
	for resource, kind := range map[string]string{"pods": "Pod", "namespaces": "Namespace"} {
		mux.HandleFunc("/api/v1/"+resource, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if r.FormValue("watch") == "" {
				items := map[string]string{"Namespace": `{"metadata":{"name":"default"}},{"metadata":{"name":"billing"}}`}[kind]
				fmt.Fprintf(w, `{"apiVersion":"v1","kind":"%sList","metadata":{"resourceVersion":"1"},"items":[%s]}`, kind, items)
				return
			}
			var changes chan string
			if resource == "pods" {
				s.mu.Lock()
				changes = s.changes
				s.mu.Unlock()
			}
			for {
				_ = http.NewResponseController(w).Flush()
				select {
				case change := <-changes:
					fmt.Fprintln(w, change)
				case <-r.Context().Done():
					return
				}
			}
		})
	}
	api := httptest.NewServer(mux)
	t.Cleanup(api.Close)
	s.cluster = evidence.Cluster{
		Name: "dev", Kubeconfig: kubeconfig(t, api.URL), Redactor: rundir.NewRedactor(nil, nil), Images: []string{"op:dev"},
		OnPod: func(pod *corev1.Pod) { s.seen <- pod.Name },
	}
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

func (s *server) watch() *evidence.Watcher {
	s.mu.Lock()
	s.changes = make(chan string)
	s.mu.Unlock()
	w := evidence.Watch(s.t.Context(), s.cluster, s.dir, s.got)
	s.t.Cleanup(func() { _ = w.Stop(s.t.Context()) })
	return w
}

// stop returns the evidence that the watcher sent, and the sum of the rest.
func (s *server) stop(w *evidence.Watcher) (found []events.Evidence, simulation events.Simulation) {
	s.t.Helper()
	if err := w.Stop(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
	var fold events.Fold
	var tests []events.Key
	for range len(s.got) {
		if e := <-s.got; e.Evidence != nil {
			found = append(found, *e.Evidence)
		} else if e.Simulation != nil {
			fold.Add(e)
			tests = append(tests, e.Simulation.Tests...)
		}
	}
	simulation = fold.Result().Simulation
	simulation.Tests = tests
	return found, simulation
}

// pod sends a state of the pod NAMESPACE/NAME, and waits until the watcher has dealt with it.
func (s *server) pod(change, name, metadata, rest string) {
	namespace, name, _ := strings.Cut(name, "/")
	const format = `{"type":%q,"object":{"apiVersion":"v1","kind":"Pod",` +
		`"metadata":{"resourceVersion":"2","namespace":%q,"name":%q,"uid":%[3]q%s},%s}}`
	s.changes <- fmt.Sprintf(format, change, namespace, name, metadata, rest)
	s.changes <- fmt.Sprintf(format, "MODIFIED", "kube-public", "marker", "", `"status":{"phase":"Succeeded"}`)
	for <-s.seen != "marker" {
	}
}

// log adds lines, which have the present time.
func (s *server) log(pod string, lines ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now().UTC().Format(time.RFC3339Nano)
	for _, line := range lines {
		s.logs[pod] += now + " " + line + "\n"
	}
}

// read returns a file of the watcher's, or "".
func (s *server) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(data)
}

type sink chan events.Event

func (s sink) Emit(e events.Event) { s <- e }

func container(id, state string) string {
	return `"containerStatuses":[{"name":"main","image":"nginx","containerID":"` + id + `",` + state + `}]`
}

var (
	ready    = `"status":{"conditions":[{"type":"Ready","status":"True"}],` + container("real://1", `"state":{"running":{}}`) + `}`
	unready  = `"status":{"phase":"Running",` + container("real://1", `"state":{"running":{}}`) + `}`
	hollow   = strings.Replace(ready, "real:", "hollow:", 1)
	waiting  = `"status":{` + container("", `"state":{"waiting":{"reason":"NotSimulated","message":"use --simulate"}}`) + `}`
	crashing = `"status":{` + container("real://1", `"state":{"waiting":{"reason":"CrashLoopBackOff"}},`+
		`"lastState":{"terminated":{"reason":"Error","exitCode":2}}`) + `}`
)

const (
	deleting = `,"deletionTimestamp":"2030-01-01T00:00:00Z"`
	operator = `"spec":{"containers":[{"name":"main","image":"docker.io/library/op:dev"}]},`
)
