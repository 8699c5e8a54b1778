package cli

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

const wholeJob = `version: 1
up: true
test: true
down: true
nodes: 1
timeout: 1m
ttl: 1m
retries: 1
skip: [file, other]
dump: out
option: {a: file, b: file, c: file}
profiles:
  ci:
    timeout: 2m
    ttl: 2m
    retries: 2
    option: {b: profile, c: profile}
  smoke:
    test-cmd: ./smoke.sh
`

func TestFlagsBeatTheEnvironmentWhichBeatsTheProfileAndTheFile(t *testing.T) {
	a := newApp(t, "KUBETEST_PROFILE=ci", "KUBETEST_TTL=3m", "KUBETEST_RETRIES=3", "ARTIFACTS=/artifacts")
	write(t, config.FileName, wholeJob)
	c := a.valid(t, "--retries=4 --skip=flag --option=c=flag")
	if c.Clusters.Spec.Nodes != 1 || c.Timeouts.Timeout != 2*time.Minute || c.Clusters.TTL != 3*time.Minute ||
		c.Tests.Retries != 4 || c.Dump != "/artifacts" {
		t.Errorf("got %+v", c)
	}
	if !slices.Equal(c.Tests.Selection.Skip, []string{"flag"}) ||
		!maps.Equal(c.Clusters.Options, deployers.Options{"a": "file", "b": "profile", "c": "flag"}) {
		t.Errorf("got %q and %v", c.Tests.Selection.Skip, c.Clusters.Options)
	}

	again := a.valid(t, strings.Join(c.Rerun.Anywhere[1:], " "))
	if len(again.Tests.Selection.Skip) > 0 || !again.Clusters.Creates() || again.Timeouts != c.Timeouts ||
		!maps.Equal(again.Clusters.Options, c.Clusters.Options) {
		t.Errorf("%q is another run: %+v", c.Rerun.Anywhere, again)
	}
}

func TestTypedPhasesReplaceTheFiles(t *testing.T) {
	a := newApp(t)
	write(t, config.FileName, wholeJob)
	if c := a.valid(t, "--profile=smoke --up"); c.HasTests() || c.Down || len(c.Notices) > 0 {
		t.Errorf("got %+v", c)
	}
	if c := a.valid(t, "--down"); c.Clusters.Creates() || c.HasTests() {
		t.Errorf("got %+v", c)
	}
	if c := a.valid(t, "--down=false"); !c.Clusters.Creates() || len(steps.Sources(c)) == 0 || c.Down {
		t.Errorf("got %+v", c)
	}
	if c := a.valid(t, "--test-cmd=true"); !c.Clusters.Creates() || len(steps.Sources(c)) > 0 || !c.Down {
		t.Errorf("got %+v", c)
	}
}

func TestTheFilesPublishNeedsATypedTest(t *testing.T) {
	a := newApp(t)
	write(t, config.FileName, "up: true\ntest: true\npublish: gs://bucket/green.txt")
	for line, want := range map[string]bool{"--nodes=1": true, "--up --test": true, "--up": false, "--down": false} {
		if got := a.valid(t, line).Release.Publish != nil; got != want {
			t.Errorf("%s publishes: %t", line, got)
		}
	}
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	a := newApp(t)
	write(t, "ci/e2e/e2e_test.go", "")
	write(t, "ci/hack/smoke.sh", "")
	write(t, "ci/job.yaml", "dump: out\nsuite: e2e\ntest-cmd: hack/smoke.sh\nextract: ci/latest\noption: {config: c.yaml, a: c.yaml}")
	c := a.valid(t, "--config=ci/job.yaml --up --test")
	got := []string{c.Dump, steps.Sources(c)[0].Package, program(c), c.Clusters.Options["config"], c.Clusters.Options["a"]}
	want := []string{
		config.Absolute("ci/out"), config.Absolute("ci/e2e"), config.Absolute("ci/hack/smoke.sh"), config.Absolute("ci/c.yaml"), "c.yaml",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPathsInAMatrixAreRelativeToTheFileAndNamedAsWritten(t *testing.T) {
	a := newApp(t)
	write(t, "ci/job.yaml", "matrix: {option: {config: [c.yaml, /d.yaml]}}")
	for line, want := range map[string][]string{
		"":                              {"option.config=c.yaml " + config.Absolute("ci/c.yaml"), "option.config=/d.yaml /d.yaml"},
		"--matrix=option.config=e.yaml": {"option.config=e.yaml " + config.Absolute("e.yaml")},
	} {
		variants, _, err := a.variants(t, "--config=ci/job.yaml --up "+line)
		var got []string
		for _, v := range variants {
			got = append(got, v.Job.Variant+" "+v.Job.Clusters.Options["config"])
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q and %v, want %q", line, got, err, want)
		}
	}
}

func TestANestedKubetestTakesNeitherClusterNorPhasesFromItsParent(t *testing.T) {
	c := newApp(t, "KUBETEST_CLUSTER=parent", "KUBETEST_DOWN=true", "KUBETEST_TEST_CMD=true").valid(t, "--up")
	if c.Clusters.Names[0] == "parent" || c.Down || c.HasTests() {
		t.Errorf("got %+v", c)
	}
}

func TestABadSettingIsRefusedWithItsOrigin(t *testing.T) {
	a := newApp(t)
	a.refuses(t, "--up --profile=ci", "no kubetest.yaml")
	a.refuses(t, "--up --config=absent.yaml", "absent.yaml")
	write(t, config.FileName, "up: true\ntimeout: 5\nprofiles: {nightly: {}}")
	a.refuses(t, "--dry-run", "kubetest.yaml:2", "missing unit")
	a.refuses(t, "--profile=nightyl", `did you mean "nightly"`)
	a.valid(t, "--up --config=none")
	newApp(t, "KUBETEST_NODES=many").refuses(t, "--up", "$KUBETEST_NODES")
}
