package framework

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onsi/ginkgo/v2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/deployers/control"
)

func TestPoll(t *testing.T) {
	for name, c := range map[string]struct {
		check func(ctx context.Context, look int) error
		want  string
	}{
		"passes late": {func(_ context.Context, look int) error {
			if look < 20 {
				return errors.New("not yet")
			}
			return nil
		}, "<nil>"},
		"says what it saw last": {func(_ context.Context, look int) error {
			return fmt.Errorf("%d pods", min(look, 3))
		}, "timed out after 1m0s waiting for pods; last saw: 3 pods"},
		"prefers a whole look to one cut short": {func(ctx context.Context, look int) error {
			if look == 1 {
				return errors.New("Pending")
			}
			<-ctx.Done()
			return ctx.Err()
		}, "timed out after 1m0s waiting for pods; last saw: Pending"},
		"gives up": {func(_ context.Context, look int) error {
			return fmt.Errorf("look %d: %w", look, GiveUp(errors.New("Failed")))
		}, "gave up waiting for pods: look 1: Failed"},
		"does not give up on success": {func(context.Context, int) error { return GiveUp(nil) }, "<nil>"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				looks := 0
				err := Poll(t.Context(), time.Minute, "pods", func(ctx context.Context) error {
					looks++
					return c.check(ctx, looks)
				})
				if got := fmt.Sprint(err); got != c.want {
					t.Errorf("got %q, want %q", got, c.want)
				}
			})
		})
	}
}

func TestPollUsesItsWholeAllowance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for timeout := time.Second; timeout <= time.Minute; timeout += time.Second {
			due := time.Now().Add(timeout - 50*time.Millisecond)
			if err := Poll(t.Context(), timeout, "the last moment", func(context.Context) error {
				if time.Now().Before(due) {
					return errors.New("too early")
				}
				return nil
			}); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestPollDoesNotCallAnInterruptATimeout(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	err := Poll(ctx, time.Hour, "pods", func(context.Context) error {
		cancel(errors.New("interrupted"))
		return errors.New("Pending")
	})
	if want := "stopped waiting for pods: interrupted; last saw: Pending"; fmt.Sprint(err) != want {
		t.Errorf("got %q, want %q", err, want)
	}
}

func TestANamespaceWhoseAnswerWasLostIsNotTakenForRefused(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, c := range map[string]struct {
		answer http.HandlerFunc // nil if nothing listens
		want   bool
	}{
		"the name is taken":    {status(http.StatusConflict), true},
		"nothing listens":      {nil, true},
		"a gateway gives up":   {status(http.StatusBadGateway), false},
		"the connection drops": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, false},
	} {
		server := httptest.NewServer(c.answer)
		if t.Cleanup(server.Close); c.answer == nil {
			server.Close()
		}
		_, err := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}).CoreV1().Namespaces().Create(t.Context(),
			&corev1.Namespace{}, metav1.CreateOptions{})
		if err == nil || refused(err) != c.want {
			t.Errorf("%s: refused(%v) should be %t", name, err, c.want)
		}
	}
}

func TestLoadConfigFallsBackOnNothing(t *testing.T) {
	home := t.TempDir()
	write := func(name, content string) string {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	const kubeconfig = `{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}],
  clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]}`
	own := write(".kube/config", kubeconfig)
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", own)

	for path, want := range map[string]string{
		"":                          "KUBECONFIG is not set",
		filepath.Join(home, "none"): "is missing, or has no current context",
		write("empty", ""):          "is missing, or has no current context",
		write("broken", "{"):        "read the kubeconfig",
	} {
		if config, err := LoadConfig(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("LoadConfig(%q) = %v, %v; want an error with %q", path, config, err, want)
		}
	}
	list := filepath.Join(home, "none") + string(os.PathListSeparator) + write("windows", "\uFEFF"+kubeconfig+"\r\n")
	if config, err := LoadConfig(list); err != nil || config.Host != "https://127.0.0.1:1" {
		t.Errorf("LoadConfig(%q) = %v, %v", list, config, err)
	}
}

func TestAHugeReportIsStreamedWithinTheRunnersLimit(t *testing.T) {
	// JSON writes each of these characters as six.
	huge := "first " + strings.Repeat("<<<<<<< ", 1<<17) + "last"
	failure := types.Failure{Message: huge, ForwardedPanic: huge, ProgressReport: types.ProgressReport{CapturedGinkgoWriterOutput: huge}}
	report := types.SpecReport{
		CapturedGinkgoWriterOutput: huge, CapturedStdOutErr: huge, Failure: failure,
		SpecEvents: types.SpecEvents{{Message: huge}},
		ReportEntries: types.ReportEntries{
			{Name: "huge", Value: types.WrapEntryValue(huge)},
			{Name: control.MeasurementEntry, Value: types.WrapEntryValue(control.Measurement{Name: "lag"})},
		},
	}
	for range 10 {
		report.AdditionalFailures = append(report.AdditionalFailures, types.AdditionalFailure{Failure: failure})
	}
	short := abridge(report)
	data, err := json.Marshal(short)
	if err != nil {
		t.Fatal(err)
	}
	if encoded := len(data) * 4 / 3; encoded > 12<<20 {
		t.Errorf("the request takes %d bytes", encoded)
	}
	if m := short.Failure.Message; !strings.HasPrefix(m, "first ") || !strings.HasSuffix(m, " last") {
		t.Error("the failure lost one of its ends")
	}
	for word := range strings.FieldsSeq(short.Failure.Message) {
		if word[0] == '<' && len(word) != 7 {
			t.Errorf("a word was cut to %q, which could not be redacted", word)
		}
	}
	if len(short.ReportEntries) != 1 || short.ReportEntries[0].Name != control.MeasurementEntry {
		t.Errorf("kept %d entries, want only the measurement", len(short.ReportEntries))
	}
	if report.AdditionalFailures[0].Failure.Message != huge || report.ReportEntries[0].Name != "huge" {
		t.Error("Ginkgo's own report was changed")
	}
}
