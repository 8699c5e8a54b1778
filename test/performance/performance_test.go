// Package performance runs the Feature:Performance specs through the real binary.
package performance

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/e2e/framework"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const selection = "--label-filter=Feature:Performance"

func up(t *testing.T, flags ...string) *clitest.Sandbox {
	box := clitest.New(t)
	box.Env = append(box.Env, "KUBETEST_PODS_PER_NODE=6", "KUBETEST_PODS_PER_SECOND=20")
	if dir := os.Getenv("KUBETEST_TEST_BINARIES"); dir != "" {
		flags = append(flags, "--extract="+dir)
	}
	box.Run(append(flags, "--up", "--deployment=kubemark", "--kubemark-nodes=2")...).Expect(0)
	return box
}

// Whether a healthy cluster meets the objectives depends on the machine and on what else it
// runs, so that is for test/bench/scalability. On any machine, the figures decide the verdict.
func TestTheVerdictFollowsFromTheReportedFigures(t *testing.T) {
	box := up(t)
	outcome := box.Run("--test", selection)
	specs := box.Result("_artifacts").Specs
	if len(specs) != 2 {
		t.Fatalf("specs: %+v", specs)
	}
	code := 0
	for _, spec := range specs {
		want, missed := events.Passed, 0
		for _, m := range spec.Measurements {
			if m.Limit > 0 && m.Value > m.Limit {
				want, code, missed = events.Failed, 1, missed+1
			}
			if m.Unit == "ms" && (m.Value < 0 || m.Value > 1000*spec.Seconds) {
				t.Errorf("%+v cannot be a latency within a spec of %v s", m, spec.Seconds)
			}
		}
		if spec.Status != want || strings.Count(spec.Message, "over the limit") != missed {
			t.Errorf("want %s, with %d missed objectives: %+v", want, missed, spec)
		}
	}
	outcome.Expect(code)
	measured := fmt.Sprint(specs)
	if !strings.Contains(measured, "pod start-up/p99") || !strings.Contains(measured, "API call p99/POST pods") {
		t.Errorf("figures are missing from %s", measured)
	}
	for _, prefix := range []string{
		"PodStartupLatency_density", "PodStartupLatency_load", "APIResponsiveness_load", "SchedulingThroughput_density",
	} {
		files, _ := filepath.Glob(box.Path("_artifacts/" + prefix + "_*.json"))
		var perfdash struct {
			Version   string
			DataItems []struct{ Data map[string]float64 }
		}
		if len(files) != 1 || json.Unmarshal([]byte(box.Read(files[0])), &perfdash) != nil ||
			perfdash.Version != "v1" || len(perfdash.DataItems) == 0 {
			t.Errorf("%s: the files %v hold %+v", prefix, files, perfdash)
		}
	}
}

func TestInjectedLatencyFailsTheSpecs(t *testing.T) {
	box := up(t, "--option=pod-start-latency=5100ms")
	delayBindings(t, strings.TrimSpace(box.Run("kubeconfig").Expect(0).Stdout))
	box.Run("--test", selection, "--focus=load").Expect(1, "pod start-up (", "over the limit of 5s",
		"POST pods/binding (", "over the limit of 1s")
}

// delayBindings installs a webhook that holds each binding of a pod to a node for more than a second.
func delayBindings(t *testing.T, kubeconfig string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		time.Sleep(1100 * time.Millisecond)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	config, err := framework.LoadConfig(kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	webhooks := kubernetes.NewForConfigOrDie(config).AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err = webhooks.Create(t.Context(), &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "slow"},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "slow.example.com", SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/binding"}},
			}},
		}},
	}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
}
