package evidence_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/evidence"
)

func failedSince(started time.Time, message string) events.Event {
	return events.Event{Spec: &events.Test{
		ID: "1", Step: "e2e", Status: events.Failed, Started: started, Seconds: time.Since(started).Seconds(), Message: message,
	}}
}

func step(status events.Status) events.Event {
	return events.Event{Step: &events.Step{Name: "e2e", Status: status}}
}

func withoutTimes(log string) string {
	return regexp.MustCompile(`(?m)^\S+Z `).ReplaceAllString(log, "")
}

func TestAFailureShowsItsOwnTimeAndThePodsThatItsTestHasDeleted(t *testing.T) {
	s := newServer(t)
	w := s.watch()
	s.log("operator", "starting")
	s.log("quiet", "no permission")
	s.log("dns", "not the user's")
	s.pod("ADDED", "kube-system/operator", `,"labels":{"k8s-app":"op"}`, operator+ready)
	s.pod("ADDED", "kube-system/quiet", "", ready)
	s.pod("ADDED", "kube-system/dns", `,"labels":{"k8s-app":"dns"}`, ready)
	w.Emit(step(events.Running))
	w.Emit(events.Event{Spec: &events.Test{ID: "0", Step: "e2e", Status: events.Passed, Started: time.Now()}})
	s.log("quiet", "about the test before")

	started := time.Now()
	s.log("operator", "reconcile failed")
	s.log("crasher.previous", "panic: first run")
	s.log("crasher", "panic: no config")
	s.pod("ADDED", "test-1/crasher", "", crashing)
	s.pod("MODIFIED", "test-1/crasher", deleting, crashing)
	for !strings.Contains(s.read("pods/test-1/crasher_crasher/main.log"), "no config") {
		time.Sleep(time.Millisecond)
	}
	s.pod("DELETED", "test-1/crasher", deleting, `"status":{"phase":"Failed"}`)
	failed := failedSince(started, "no answer in test-1")
	w.Emit(failed)
	w.Emit(failed)
	w.Emit(events.Event{Spec: &events.Test{ID: "2", Cluster: "other", Status: events.Failed}})
	w.Emit(step(events.Failed))

	file := func(pod string) string { return filepath.Join(s.dir, "pods", pod, "main.log") }
	want := []events.Evidence{{
		Test: &events.Key{Step: "e2e", ID: "1"},
		Pods: []events.UnreadyPod{
			{Pod: "test-1/crasher", Reason: "CrashLoopBackOff", Message: "container main exited with 2 (Error) and was restarted 0 times."},
		},
		Logs: []events.LogTail{
			{Pod: "test-1/crasher", Container: "main", Text: "panic: first run\npanic: no config\n", File: file("test-1/crasher_crasher")},
			{Pod: "kube-system/operator", Container: "main", Text: "reconcile failed\n", File: file("kube-system/operator_operator")},
			{Pod: "kube-system/quiet", Container: "main", Text: "no permission\n", Earlier: true, File: file("kube-system/quiet_quiet")},
		},
	}}
	if got, _ := s.stop(w); !cmp.Equal(want, got) {
		t.Error(cmp.Diff(want, got))
	}
	if saved := s.read("objects/test-1/pods.deleted.yaml"); !strings.Contains(saved, "kind: Pod\n") {
		t.Errorf("the deleted pod was saved as %q", saved)
	}

	s.log("operator", "in the next command")
	w = s.watch()
	s.pod("ADDED", "kube-system/operator", "", operator+ready)
	s.stop(w)
	got := withoutTimes(s.read("pods/kube-system/operator_operator/main.log"))
	if got != "starting\nreconcile failed\nin the next command\n" {
		t.Errorf("two commands kept the log as %q", got)
	}
}

func TestManyUnreadyPodsLeaveRoomForTheOperatorsLog(t *testing.T) {
	s := newServer(t)
	w := s.watch()
	s.pod("ADDED", "default/operator", "", operator+ready)
	started := time.Now()
	s.log("operator", "the real cause")
	for i := range 40 {
		s.log(fmt.Sprint("db-", i), "waiting")
		s.pod("ADDED", fmt.Sprint("default/db-", i), "", operator+unready)
	}
	w.Emit(failedSince(started, ""))
	if got, _ := s.stop(w); len(got) != 1 || got[0].Logs[1].Text != "the real cause\n" {
		t.Errorf("got %+v", got)
	}
}

func TestALogsSecretsAreHiddenBeforeItIsWritten(t *testing.T) {
	s := newServer(t)
	w := s.watch()
	s.log("web", "open sesame, swordfish, hunter22, /etc/tls/key", "-----BEGIN PRIVATE KEY-----", strings.Repeat("QUJD", 16))
	s.pod("ADDED", "default/web", "", `"spec":{"containers":[{"name":"main","args":["--password=hunter22","--tls-key=/etc/tls/key"],`+
		`"env":[{"name":"DB_PASSWORD","value":"swordfish"}],"envFrom":[{"secretRef":{"name":"login"}}]}]},`+ready)
	s.stop(w)
	const want = "[REDACTED], [REDACTED], [REDACTED], /etc/tls/key\n-----BEGIN PRIVATE KEY-----\n[REDACTED]\n"
	if got := withoutTimes(s.read("pods/default/web_web/main.log")); got != want {
		t.Errorf("got %q", got)
	}
}

func TestASharedClusterGivesOnlyWhatTheRunTouched(t *testing.T) {
	const before, since = `,"creationTimestamp":"2020-01-01T00:00:00Z"`, `,"creationTimestamp":"2020-01-03T00:00:00Z"`
	for applied, want := range map[string]string{"": "[default/new made/any]", "billing": "[billing/new default/new made/any]"} {
		s := newServer(t)
		s.cluster.Created = time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)
		s.cluster.Shared = &evidence.Shared{StateDir: t.TempDir(), Applied: func() []string { return []string{applied} }}
		w := s.watch()
		started := time.Now()
		for _, pod := range [][2]string{
			{"billing/old", before}, {"billing/new", since}, {"default/older", before}, {"default/new", since}, {"made/any", since},
		} {
			s.pod("ADDED", pod[0], pod[1]+`,"uid":"`+pod[0]+`"`, waiting)
		}
		w.Emit(failedSince(started, ""))
		found, simulation := s.stop(w)
		var pods []string
		for _, container := range simulation.Waiting {
			pods = append(pods, container.Pod)
		}
		if fmt.Sprint(pods) != want || len(found[0].Pods) != len(pods) {
			t.Errorf("with %q applied to, got %v and %+v", applied, pods, found)
		}
	}
}

func TestSimulatedContainersAreNamedUpToALimitAndMarkTheirTests(t *testing.T) {
	s := newServer(t)
	w := s.watch()
	pass := func(id string, during func()) {
		w.Emit(events.Event{Spec: &events.Test{ID: id, Step: "e2e", Status: events.Running, Started: time.Now()}})
		during()
		w.Emit(events.Event{Spec: &events.Test{ID: id, Step: "e2e", Status: events.Passed}})
	}
	w.Emit(step(events.Running))
	pass("before", func() { s.pod("ADDED", "add-on/dns", "", strings.Replace(hollow, "nginx", "kubetest.invalid/dns", 1)) })
	pass("during", func() {
		for i := range 2 * (events.MaxListed + 3) {
			s.pod("MODIFIED", fmt.Sprint("default/web-", i/2), "", hollow)
		}
		for i := range events.MaxListed + 3 {
			s.pod("MODIFIED", fmt.Sprint("default/web-", i), deleting, hollow)
		}
	})
	pass("after", func() {
		s.pod("ADDED", "default/stuck", "", waiting)
		s.pod("ADDED", "default/late", "", waiting)
		s.pod("MODIFIED", "default/late", "", ready)
	})
	_, got := s.stop(w)
	lines := got.SimulatedLines()
	if lines[0] != "default/web-0: container main (nginx) was simulated, not run" || lines[events.MaxListed] != "and 3 more containers" {
		t.Errorf("got %q", lines)
	}
	if text := fmt.Sprint(got.Waiting, got.Tests); text != "[default/stuck: use --simulate] [{ e2e  during}]" {
		t.Errorf("got %s", text)
	}
}

func TestADeadAPIServerCostsEvidenceAndFailsNothing(t *testing.T) {
	dead := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer dead.Close()
	for _, config := range []string{kubeconfig(t, dead.URL), filepath.Join(t.TempDir(), "absent")} {
		s := newServer(t)
		s.cluster.Kubeconfig = config
		w := s.watch()
		w.Emit(step(events.Failed))
		for _, err := range []error{w.Stop(t.Context()), w.Stop(t.Context()), evidence.Dump(t.Context(), s.cluster, s.dir)} {
			if err != nil {
				t.Error(err)
			}
		}
		if s.read("missing-objects.txt") == "" {
			t.Error("nothing says what is missing")
		}
	}
}
