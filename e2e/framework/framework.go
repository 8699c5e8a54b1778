// Package framework is what a Ginkgo suite or a Go test needs to test against a Kubernetes
// cluster: clients, a namespace for each spec, tags, requirements, waits that
// explain themselves and evidence on failure.
//
// The cluster is the one in KUBECONFIG, and never the user's default. Under
// kubetest a suite also learns the cluster's features and timeouts, and can use
// its deployer's abilities.
//
//	func TestE2E(t *testing.T) {
//		framework.Setup()
//		ginkgo.RunSpecs(t, "widgets")
//	}
//
//	var _ = framework.Describe("Widget", framework.SIG("apps"), func() {
//		f := framework.New("widget")
//		framework.It("starts", func(ctx context.Context) {
//			f.StartPod(ctx, framework.Pod("web", framework.Agnhost(), "/agnhost", "pause"))
//		})
//	})
package framework

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/deployers/control"
)

// choreTime bounds each of the framework's own steps around a spec.
const choreTime = time.Minute

// Framework is a spec's view of the cluster. Its fields are set just before each
// spec, so use them inside It and BeforeEach, not in a container's body.
type Framework struct {
	Config *rest.Config
	Client kubernetes.Interface
	// Namespace is the spec's own. It is empty under NewWithoutNamespace.
	Namespace string
	// Info holds the cluster's features and timeout profile.
	Info control.Info

	runner *control.Client // nil outside kubetest
	t      reporter        // nil under Ginkgo
}

// Setup connects Gomega to Ginkgo, and tells kubetest of each spec's start and
// end, so that a suite that is killed still has results. Call it once, before RunSpecs.
func Setup() {
	gomega.RegisterFailHandler(ginkgo.Fail)
	if runner := findRunner(); runner != nil {
		streamProgress(runner)
	}
}

// New gives each spec of the enclosing container clients and a fresh namespace,
// whose name begins with prefix. When a spec fails, its output names the namespace
// and its pods. Its deletion is asked for and not awaited.
func New(prefix string) *Framework {
	ginkgo.GinkgoHelper()
	f := NewWithoutNamespace()
	ginkgo.BeforeEach(func(ctx context.Context) {
		f.createNamespace(ctx, prefix, func(remove func(context.Context) error) {
			ginkgo.DeferCleanup(remove, ginkgo.NodeTimeout(choreTime))
		})
	})
	ginkgo.JustAfterEach(func(ctx context.Context) {
		if ginkgo.CurrentSpecReport().Failed() && f.Namespace != "" {
			f.describeNamespace(ctx, ginkgo.GinkgoWriter)
		}
	}, ginkgo.NodeTimeout(choreTime))
	return f
}

// NewWithoutNamespace is New for specs that create nothing namespaced.
func NewWithoutNamespace() *Framework {
	ginkgo.GinkgoHelper()
	f := &Framework{}
	ginkgo.BeforeEach(func(ctx context.Context) {
		if err := f.connect(ctx); err != nil {
			ginkgo.Fail(err.Error())
		}
	}, ginkgo.NodeTimeout(choreTime))
	return f
}

func (f *Framework) connect(ctx context.Context) (err error) {
	*f = Framework{runner: findRunner(), t: f.t}
	if f.Config, err = LoadConfig(os.Getenv("KUBECONFIG")); err != nil {
		return err
	}
	if f.Client, err = kubernetes.NewForConfig(f.Config); err != nil {
		return fmt.Errorf("make a client from KUBECONFIG: %w", err)
	}
	if f.runner == nil {
		f.Info.Features = []control.Feature{{Name: control.Containers}}
	} else if f.Info, err = f.runner.Info(ctx); err != nil {
		return fmt.Errorf("ask kubetest about the cluster, at the socket in %s: %w", control.Variable, err)
	}
	f.Info.Timeouts = control.DefaultTimeouts().With(f.Info.Timeouts)
	return nil
}

func findRunner() *control.Client {
	if socket := os.Getenv(control.Variable); socket != "" {
		return control.NewClient(socket)
	}
	return nil
}

// Control returns the deployer's abilities. Require an ability's feature before
// using it. Outside kubetest there are none, and the spec is skipped.
func (f *Framework) Control() *control.Client {
	f.test().Helper()
	if f.runner == nil {
		f.test().Skip("needs a deployer's abilities: run the suite with kubetest --suite")
	}
	return f.runner
}

// Must returns value, or fails the spec with err.
func Must[T any](value T, err error) T {
	ginkgo.GinkgoHelper()
	if err != nil {
		ginkgo.Fail(err.Error())
	}
	return value
}

// Measure puts a figure into kubetest's reports. It asserts nothing, even when m has a Limit.
func Measure(m control.Measurement) {
	ginkgo.GinkgoHelper()
	ginkgo.AddReportEntry(control.MeasurementEntry, m, ginkgo.ReportEntryVisibilityFailureOrVerbose)
}
