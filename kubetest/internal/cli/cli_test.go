package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/bash"
	"github.com/kubetest/kubetest/deployers/existing"
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/internal/owners"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

type (
	unusedDeployer struct{ deployers.Deployer }
	unusedStore    struct{ bucket.Store }
)

func stub(name string, keys ...string) deployers.Definition {
	d := deployers.Definition{Name: name, New: func(deployers.Host) deployers.Deployer { return unusedDeployer{} }}
	for _, key := range keys {
		d.Options = append(d.Options, deployers.Option{Key: key, Path: key == "config"})
	}
	return d
}

// newApp returns a program in an empty working directory.
func newApp(t *testing.T, env ...string) App {
	t.Chdir(t.TempDir())
	return App{
		Deployers: []deployers.Definition{
			stub("local", "a", "b", "c", "config"), stub("kind", "image", "base-image", "config", "kubeconfig-copy"),
			stub("gke", "release-channel", "zone"), stub("aws", "region", "zone"),
			existing.Definition(), bash.Definition(), bash.NodeDefinition(), bash.NoneDefinition(),
		},
		Addons:  []deployers.Addon{{Name: "disks"}, {Name: "dns"}},
		Plugins: cluster.Plugins{Prefix: "no-such-plugin-"}, Store: unusedStore{},
		Env: append([]string{"KUBETEST_HOME=" + t.TempDir(), "KUBETEST_CACHE=" + t.TempDir()}, env...),
	}
}

func (a App) parse(t *testing.T, line string) (cluster.Environment, job.Job, *config.Document, error) {
	variants, flags, err := a.variants(t, line)
	return variants[0].Environment, variants[0].Job, flags, err
}

func (a App) variants(t *testing.T, line string) (variants []lifecycle.Variant, d *config.Document, err error) {
	argv := append([]string{"kubetest"}, strings.Fields(line)...)
	cmd := &cobra.Command{}
	a.withDocument(cmd, "", argv, func(request *resolve.Request, words []string) error {
		strayWords(cmd, words, &request.Problems)
		variants, d, err = request.Jobs(t.Context())
		return nil
	})
	_ = cmd.RunE(cmd, argv[1:])
	return variants, d, err
}

// program returns that of the job's last step, which is a test command.
func program(j job.Job) string { return j.Steps[len(j.Steps)-1].Action.(*steps.Test).Command[0] }

func stepNames(j job.Job) string {
	var names []string
	for _, s := range j.AllSteps() {
		names = append(names, s.Name)
	}
	return strings.Join(names, "; ")
}

func (a App) valid(t *testing.T, line string) job.Job {
	t.Helper()
	_, c, _, err := a.parse(t, line)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return c
}

func (a App) refuses(t *testing.T, line string, texts ...string) {
	t.Helper()
	_, _, _, err := a.parse(t, line)
	isMissing := func(text string) bool { return !strings.Contains(err.Error(), text) }
	if events.ClassOf(err, "") != events.Usage || slices.ContainsFunc(texts, isMissing) {
		t.Errorf("%s: got %v, want wrong usage with %q", line, err, texts)
	}
}

func (a App) stdout(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	a.Stdout, a.Stderr = &stdout, &stderr
	if code := a.Run(t.Context(), append([]string{"kubetest"}, args...)); code != 0 {
		t.Fatalf("%q: exit %d: %s", args, code, &stderr)
	}
	return stdout.String()
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestEveryFaultIsReportedAtOnce(t *testing.T) {
	newApp(t).refuses(t, "--up --tset --clusters=0 --charts --option=d=1 --timeout=5",
		"5 problems", `"--test"`, "at least 1", "archived", `option "d"`, "missing unit")
}

func TestASlipIsRefusedBeforeTheRunWithItsRemedy(t *testing.T) {
	bin := t.TempDir()
	a := newApp(t, "PATH="+bin)
	for _, path := range []string{"smoke.sh", filepath.Join(bin, a.Plugins.Prefix+"k3d")} {
		if err := os.WriteFile(path, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	a.refuses(t, "--up --test-cmd=./smoke.sh", "chmod +x ./smoke.sh")
	a.refuses(t, "--up --deployment=k3d", "chmod +x "+bin)
	a.refuses(t, "--up --extract=$UNSET", "is empty")
	a.refuses(t, "--up --extract=local-bin", "./local-bin")
	a.refuses(t, "--up --publish=gs://bucket", "name an object")

	var stderr strings.Builder
	a.Stdout, a.Stderr = &stderr, &stderr
	if code := a.Run(t.Context(), []string{"kubetest", "cache", "prune", "--unused-for=-1h"}); code != 2 {
		t.Errorf("a negative age for the cache gives exit %d: %s", code, &stderr)
	}
}

func TestAnUnsetShellVariableDoesNotTurnIntoAPass(t *testing.T) {
	a := newApp(t)
	a.refuses(t, "--up --down --dump --test", "--dump has no value before --test")
	a.refuses(t, "--up --down --test-cmd=", "nothing would be tested")
	a.refuses(t, "--test --deployment=existing --kubeconfig=", "needs --option kubeconfig")
	a.valid(t, "--up --test-cmd true --test-cmd-args --focus --down")
	a.valid(t, "--up --provider=gce --test-cmd=")
}

func TestASweepSaysWhatItCannotSearch(t *testing.T) {
	a := newApp(t)
	var output strings.Builder
	a.Stdout, a.Stderr = &output, &output
	code := a.Run(t.Context(), []string{"kubetest", "sweep", "--dry-run", "--deployment=local"})
	if code != 0 || !strings.Contains(output.String(), "only the ledger") {
		t.Errorf("exit %d: %s", code, &output)
	}
}

func TestASuiteAndACommandMayBeInTheHomeDirectory(t *testing.T) {
	a, home := newApp(t), t.TempDir()
	t.Setenv("HOME", home)
	binary := filepath.Join(home, "e2e.test")
	write(t, binary, "")
	if c := a.valid(t, "--up --suite=~/e2e.test --test-cmd=~/e2e.test"); steps.Sources(c)[0].Binary != binary || program(c) != binary {
		t.Errorf("got %+v and %+v", steps.Sources(c)[0], c.Steps)
	}
}

func TestAFlagForTestsImpliesThem(t *testing.T) {
	a := newApp(t)
	for _, flag := range []string{
		"--suite=builtin", "--repeat=2", "--focus=a", "--skip=a", "--label-filter=a", "--shard=1/2",
		"--retries=1", "--until-it-fails", "--test_args=-x", "--ginkgo-parallel", "--race",
	} {
		if !a.valid(t, "--up --down "+flag).HasTests() {
			t.Errorf("%s runs no test", flag)
		}
	}
	c := a.valid(t, "--up --down --test=false --focus=a")
	if c.HasTests() || !strings.Contains(strings.Join(c.Notices, ""), "without --test") {
		t.Errorf("--test=false runs %q, with the notices %q", stepNames(c), c.Notices)
	}
	write(t, "untested.yaml", "{up: true, test: false}")
	if !a.valid(t, "--config=untested.yaml --focus=a").HasTests() {
		t.Error("the file's test: false beats a typed flag")
	}
	if a.valid(t, "--up --down --provider=gce --ginkgo-parallel=30 --test_args=-x").HasTests() {
		t.Error("the flags that the old wrappers always pass run tests")
	}
}

func TestARepeatedFlagDropsNoValueUnnoticed(t *testing.T) {
	a := newApp(t)
	write(t, "a.test", "")
	write(t, "b.test", "")
	if got := stepNames(a.valid(t, "--up --suite=./a.test --suite=./b.test")); got != "suite ./a.test; suite ./b.test" {
		t.Errorf("two suites make the steps %q", got)
	}
	if got := steps.Sources(a.valid(t, "--up --test_args=-a --test_args=-b"))[0].Args; !slices.Equal(got, []string{"-a", "-b"}) {
		t.Errorf("the suite gets %q", got)
	}
	for _, twice := range []string{
		"--test-cmd=false --test-cmd=true", "--label-filter=a --label-filter=b", "--deployment=kind --deployment=local",
		"--cluster=a --kind-cluster-name=b", "--matrix=a=1 --matrix=a=2",
	} {
		a.refuses(t, "--up "+twice, "twice")
	}
	for _, twice := range []string{"--timeout=1m --timeout=2m", "--option=a=1 --option=a=2", "--env=A=1 --env=A=2"} {
		if c := a.valid(t, "--up "+twice); len(c.Notices) != 1 || !strings.Contains(c.Notices[0], "the last value counts") {
			t.Errorf("%s draws the notices %q", twice, c.Notices)
		}
	}
	if c := a.valid(t, "--up --nodes=2 --nodes=2 --option=a=1 --option=b=2"); len(c.Notices) > 0 {
		t.Errorf("nothing is dropped, yet the notices are %q", c.Notices)
	}
}

func TestAnUnknownCommandIsCalledOne(t *testing.T) {
	a := newApp(t)
	for line, want := range map[string]string{
		"rest": `unknown command "rest"; did you mean "reset"?`, "down": "did you mean --down?",
		"frobnicate --up": "--help", "cache lsit": `unknown command "lsit"`,
	} {
		var output strings.Builder
		a.Stdout, a.Stderr = &output, &output
		if code := a.Run(t.Context(), strings.Fields("kubetest "+line)); code != 2 || !strings.Contains(output.String(), want) {
			t.Errorf("%s: exit %d: %s", line, code, &output)
		}
	}
}

func TestNothingLeadsATestToAnotherKubeconfig(t *testing.T) {
	newApp(t).refuses(t, "--up --env=KUBECONFIG= -- true", "always leads to the run's cluster")
	newApp(t, "KUBETEST_HOME=/a:b").refuses(t, "--up", "colon")
	for _, line := range []string{"kubeconfig", "kubeconfig --cluster=gone", "kubeconfig --clustr=x", "kubeconfig dev"} {
		a := newApp(t)
		var stdout strings.Builder
		a.Stdout, a.Stderr = &stdout, io.Discard
		code := a.Run(t.Context(), strings.Fields("kubetest "+line))
		loaded, err := clientcmd.LoadFromFile(strings.TrimSpace(stdout.String()))
		if err != nil || code != 2 {
			t.Fatalf("%s: exit %d, %v", line, code, err)
		}
		// Clients fall back on another server only for a configuration that they call empty.
		overrides := &clientcmd.ConfigOverrides{ClusterDefaults: clientcmd.ClusterDefaults}
		_, err = clientcmd.NewDefaultClientConfig(*loaded, overrides).ClientConfig()
		if err == nil || clientcmd.IsEmptyConfig(err) {
			t.Errorf("%s: a client would go on: %v", line, err)
		}
	}
}

func TestABrokenOwnersFileStopsOnlyTests(t *testing.T) {
	a := newApp(t)
	write(t, resolve.OwnersFile, "\"")
	a.refuses(t, "--up --test", resolve.OwnersFile)
	a.valid(t, "--down")
}

func TestUpdatingOwnersFollowsALink(t *testing.T) {
	a := newApp(t)
	a.Stdout = io.Discard
	write(t, "shared.csv", "")
	tests := owners.Listing{Names: []string{"[sig-apps] a spec"}}
	if err := errors.Join(os.Symlink("shared.csv", resolve.OwnersFile), a.updateOwners(resolve.OwnersFile, tests)); err != nil {
		t.Fatal(err)
	}
	if data, _ := os.ReadFile("shared.csv"); !strings.Contains(string(data), "sig-apps") {
		t.Errorf("the file behind the link holds %q", data)
	}
}

func TestAMisreadPatternIsLeftToTheListingOnlyWhenThatIsSafe(t *testing.T) {
	a := newApp(t)
	a.valid(t, "--up --test --down --focus=[Conformance]")
	for _, more := range []string{"--dry-run", "--suite=kubernetes", "--nodes=-1"} {
		a.refuses(t, "--up --test --down --focus=[Conformance] "+more, `\[Conformance\]`)
	}
	m, _ := a.Environment()
	write(t, filepath.Join(m.Ledger.Home, "clusters/dev/record.json"),
		`{"schema": 1, "phase": "up", "ref": {"name": "dev", "deployment": "local"}}`)
	a.valid(t, "--test --focus=[Conformance]")
	a.refuses(t, "--test --down --focus=[Conformance]", `\[Conformance\]`)
}

func TestDownDoesNotPassForDoneBesideTheClusterThatItMeans(t *testing.T) {
	a := newApp(t)
	m, _ := a.Environment()
	record := func(name, ref, more string) {
		write(t, filepath.Join(m.Ledger.Home, "clusters", name, "record.json"),
			`{"schema": 1, "phase": "up", "ref": {"name": "`+name+`", `+ref+`}`+more+`}`)
	}
	live, err := m.Ledger.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer live.Close()
	record("busy", `"deployment": "bash"`, `, "holder": {"run": "`+live.ID+`", "fate": "remove"}`)
	a.refuses(t, "--down", "busy belongs to a live run")
	a.refuses(t, "--down --provider=gce", "busy belongs to a live run")

	record("a-1", `"deployment": "local"`, "")
	record("a-2", `"deployment": "local"`, "")
	a.refuses(t, "--down --cluster=a", "a-1, a-2", "--clusters=2")
	a.valid(t, "--down --cluster=b")

	record("mine", `"deployment": "existing", "options": {"kubeconfig": "`+config.Absolute("k")+`"}`, "")
	for line, want := range map[string][]string{"--kubeconfig=k": {"mine"}, "--kubeconfig=k --test": {"mine"}, "--kubeconfig=other": nil} {
		if c := a.valid(t, "--down --deployment=existing "+line); !slices.Equal(c.Clusters.Names, want) {
			t.Errorf("%s means %q, want %q", line, c.Clusters.Names, want)
		}
	}
}

func TestTheMainHelpIsShortAndHasNoOldFlag(t *testing.T) {
	a := newApp(t)
	help := a.stdout(t, "--help")
	if lines := strings.Count(help, "\n"); lines > 80 || strings.Contains(help, "--gcp-") || strings.Contains(help, "--provider") {
		t.Errorf("%d lines:\n%s", lines, help)
	}
	if old := a.stdout(t, "help", "old-flags"); !strings.Contains(old, "--gcp-zone") || !strings.Contains(old, "--charts") {
		t.Errorf("the old flags are missing:\n%s", old)
	}
}

func TestCompletion(t *testing.T) {
	a := newApp(t)
	m, _ := a.Environment()
	write(t, filepath.Join(m.Ledger.Home, "clusters/dev/record.json"), `{"schema": 1, "ref": {"name": "dev", "deployment": "local"}}`)
	write(t, config.FileName, "profiles: {ci: {}, laptop: {}}")
	for line, want := range map[string]string{
		"--deployment=no": "node none", "--cluster=": "dev", "kubeconfig --cluster=d": "dev", "--addons=disks,dn": "disks,dns",
		"--deployment=kind --option=b": "base-image=", "list --profile=": "ci laptop", "--gcp-z": "",
	} {
		var got []string
		for match := range strings.Lines(a.stdout(t, strings.Fields("__complete "+line)...)) {
			if value, _, _ := strings.Cut(strings.TrimSpace(match), "\t"); !strings.HasPrefix(value, ":") {
				got = append(got, value)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestTheCommitOfAnInstalledBinaryComesFromItsVersion(t *testing.T) {
	for version, want := range map[string]string{
		"v0.0.0-20260102030405-0123456789ab": "0123456789ab", "v1.2.0": "tags/v1.2.0", "(devel)": "unknown",
	} {
		if got := commitOf(&debug.BuildInfo{Main: debug.Module{Version: version}}); got != want {
			t.Errorf("%s: got %s, want %s", version, got, want)
		}
	}
}
