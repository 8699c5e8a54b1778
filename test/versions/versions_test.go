//go:build versions

// Package versions_test runs kubetest on each minor version of Kubernetes that it supports.
package versions_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/operatortest"
)

// versions has a release of each minor version, oldest first.
// When you add one, add it to release.Tested, and raise release.NewestMinor.
func versions() []string {
	return []string{"v1.32.3", clitest.PreviousVersion, clitest.DefaultVersion, "v1.35.12", "v1.36.8", "v1.37.3"}
}

// fetch comes before a run, whose limits are not meant for compiling Kubernetes.
func fetch(t *testing.T, version string) {
	clitest.KubeBinariesOf(t, version, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
}

func onEachVersion(t *testing.T, test func(t *testing.T, extract string)) {
	for _, version := range versions() {
		t.Run(version, func(t *testing.T) {
			fetch(t, version)
			test(t, "--extract="+version)
		})
	}
}

func TestTheDefaultRun(t *testing.T) {
	onEachVersion(t, func(t *testing.T, extract string) {
		s := clitest.New(t)
		s.Run(extract, "--up", "--test", "--down").Expect(0)
		s.AssertClean()
		specs := s.Result("_artifacts").Specs
		labels := []string{"sig-apps", "Feature:LoadBalancer", "Feature:PodDisks", "Feature:DNSAutoscaler", "Feature:Federation"}
		for _, label := range labels {
			if !slices.ContainsFunc(specs, func(spec events.Test) bool {
				return spec.Status == events.Passed && slices.Contains(spec.Labels, label)
			}) {
				t.Errorf("no spec passed with the label %s", label)
			}
		}
		if strings.Contains(s.Read("_artifacts/result.json"), "newer than this kubetest") {
			t.Error("a version that is tested got the notice for one that is not")
		}
	})
}

func TestAnOperator(t *testing.T) {
	onEachVersion(t, func(t *testing.T, extract string) {
		s := operatortest.Example(t)
		s.Run(extract, "--up", "--test", "--down").Expect(0, "3 passed")
		s.AssertClean()
	})
}

// envtestSuite has controller-runtime's envtest start the run's binaries, and checks their version.
const envtestSuite = `package suite

import (
	"os"
	"testing"

	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

func TestEnvtest(t *testing.T) {
	environment := envtest.Environment{CRDDirectoryPaths: []string{"../config"}, ErrorIfCRDPathMissing: true}
	config, err := environment.Start()
	if err != nil {
		t.Fatal(err)
	}
	version, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	if err != nil || version.GitVersion != os.Getenv("WANT_VERSION") || len(environment.CRDs) == 0 {
		t.Errorf("the server is %v (%v), with %d CRDs", version, err, len(environment.CRDs))
	}
	if err := environment.Stop(); err != nil {
		t.Error(err)
	}
}
`

func TestEnvtest(t *testing.T) {
	onEachVersion(t, func(t *testing.T, extract string) {
		s := operatortest.Example(t)
		s.Write("suite/envtest_test.go", envtestSuite)
		s.Env = append(s.Env, "WANT_VERSION="+strings.TrimPrefix(extract, "--extract="))
		s.Run(extract, "--config=none", "--deployment=envtest", "--suite=./suite").Expect(0, "1 passed")
		s.AssertClean()
	})
}

func TestAnUpgradeToTheNewestVersion(t *testing.T) {
	all := versions()
	from, to := all[len(all)-2], all[len(all)-1]
	fetch(t, from)
	fetch(t, to)
	s := clitest.New(t)
	s.Run("--extract="+from, "--upgrade="+to, "--label-filter=Feature:Upgrade", "--up", "--test", "--down").Expect(0, "8 passed")
	s.AssertClean()
}
