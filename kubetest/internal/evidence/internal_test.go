package evidence

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/internal/rundir"
)

func TestALongLogKeepsBothEndsAndEachLineOnce(t *testing.T) {
	var kept atomic.Int64
	kept.Store(2 * maxAllLogBytes)
	f := newLogFile(filepath.Join(t.TempDir(), "main.log"), rundir.NewRedactor(nil, nil), &kept)
	var log strings.Builder
	for i := range 40000 { // three lines share each time
		fmt.Fprintf(&log, "%s line %d\n", time.Unix(int64(i/3), 0).UTC().Format(time.RFC3339Nano), i)
		if i%9001 == 0 || i == 39999 {
			if err := f.add(strings.NewReader(log.String())); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := f.close(); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(f.path)
	head, tail, _ := strings.Cut(string(data), cutMark)
	whole := strings.HasPrefix(log.String(), head) && strings.HasSuffix(log.String(), "\n"+tail)
	if len(data) > leanLogBytes || min(len(head), len(tail)) < leanLogBytes/3 || !whole {
		t.Errorf("%d and %d bytes were kept, and they are the log's ends: %v", len(head), len(tail), whole)
	}
}

type collector []events.Event

func (c *collector) Emit(e events.Event) { *c = append(*c, e) }

func TestAnotherTestsNamespaceIsNotOfferedAsTheCause(t *testing.T) {
	at := func(second int) time.Time { return time.Unix(int64(1000+second), 0) }
	during := func(from, to int) span { return span{at(from), at(to)} }
	step := &stepTests{started: at(0), byAttempt: map[attempt]*testRun{}}
	for id, seconds := range map[string][2]int{"alone": {1, 5}, "early": {10, 40}, "failed": {20, 30}, "late": {21, 50}} {
		step.add(events.Test{ID: id, Status: events.Passed, Started: at(seconds[0]), Seconds: float64(seconds[1] - seconds[0])}, at(60))
	}
	step.add(events.Test{ID: "failed", Status: events.Failed, Started: at(20), Seconds: 10, Tries: []events.Try{{}, {Seconds: 10}}}, at(80))
	var got collector
	w := &Watcher{history: newHistory(), sink: &got}
	found := findings{failure: failure{span: during(20, 30), of: events.Evidence{Test: &events.Key{ID: "failed"}}}}
	found.doubtful = map[string]bool{}
	other := findings{failure: failure{of: events.Evidence{Test: &events.Key{ID: "late"}}, text: "no pod in claimed."}}
	for _, c := range []struct {
		namespace string
		life      span
	}{
		{"set-up", span{from: at(-1)}}, {"fixture", span{from: at(2)}}, {"own", during(22, 30)},
		{"earlier", span{from: at(11)}}, {"deleted-later", during(22, 50)}, {"claimed", span{from: at(22)}},
		{"unknown", span{from: at(22)}},
	} {
		// A retry makes each again.
		w.history.namespaces[c.namespace], found.doubtful[c.namespace] = namespaceHistory{lives: []span{c.life, during(71, 79)}}, true
		found.pods = append(found.pods, podHistory{namespace: c.namespace, name: "p", problem: &kube.PodProblem{}})
	}
	w.conclude(step, []findings{found, other})
	want := collector{{Evidence: &events.Evidence{
		Test: found.of.Test, Pods: []events.UnreadyPod{{Pod: "set-up/p"}, {Pod: "fixture/p"}, {Pod: "own/p"}}, LeftOut: []string{"unknown"},
	}}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
