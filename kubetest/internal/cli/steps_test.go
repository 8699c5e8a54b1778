package cli

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/envtest"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

const withSteps = `env: {LOG_LEVEL: debug}
simulate:
  - {image: 'postgres:*', ready-after: 2s}
steps:
  - apply: app.yaml
  - run: ["true", install, 1.30, $HOME]
    cleanup: "true"
    env: {A: 010}
    timeout: 1m
  - suite: builtin
  - run: "true"
  - run: "true"
  - name: smoke
    test: ./smoke.sh
`

func appWithSteps(t *testing.T) App {
	a := newApp(t)
	write(t, config.FileName, withSteps)
	write(t, "app.yaml", "kind: ConfigMap")
	write(t, "smoke.sh", "")
	return a
}

func TestThePhasesDivideTheFilesSteps(t *testing.T) {
	a := appWithSteps(t)
	const setUp, rest = "apply app.yaml; run true install", "; suite builtin; run true; run true (2); smoke"
	for line, want := range map[string]string{
		"--up --test": setUp + rest, "--up": setUp, "--down": "", "--up --focus=a": setUp + rest, "--dry-run": setUp + rest,
		"--up -- true": setUp + "; Test", "--up --suite=builtin -- true": setUp + "; Test; TestCmd",
		"--up --apply=./app.yaml": setUp, "--up --apply=.": setUp + "; apply .",
	} {
		if got := stepNames(a.valid(t, line)); got != want {
			t.Errorf("%s has the steps %q, want %q", line, got, want)
		}
	}
}

func TestAStepArrivesAsItWasWritten(t *testing.T) {
	a := appWithSteps(t)
	j := a.valid(t, "--up --env=B=1")
	want := job.Step{
		Name: "run true install", Dir: config.Absolute("."), Env: job.Env{"A=010"}, Timeout: time.Minute, Origin: "kubetest.yaml:6",
		Action: &steps.RunCommand{Command: steps.Command{"true", "install", "1.30", "$HOME"}, Cleanup: steps.Command{"true"}},
	}
	if diff := cmp.Diff(want, j.SetUp[1]); diff != "" {
		t.Error(diff)
	}
	rules := j.Clusters.Spec.Simulate.Rules
	if !slices.Equal(j.Env, job.Env{"LOG_LEVEL=debug", "B=1"}) || len(rules) != 1 || rules[0].Image != "postgres:*" {
		t.Errorf("got the variables %q and the rules %+v", j.Env, rules)
	}

	a.keep(t, ledger.Record{SetUp: j.Clusters.SetUp, Provenance: j.Clusters.Provenance})
	later := a.valid(t, "--config=none --test")
	if diff := cmp.Diff(want, later.SetUp[1], cmpopts.IgnoreFields(want, "Origin")); diff != "" || !slices.Equal(later.Env, j.Env) {
		t.Errorf("the cluster's record has another set-up: %q\n%s", later.Env, diff)
	}
}

func TestAStepThatCannotWorkIsRefusedWithItsLine(t *testing.T) {
	a := newApp(t)
	for file, want := range map[string]string{
		"steps:\n- test: ./missing.sh":                           "kubetest.yaml:2: exec",
		"steps:\n- test: make test":                              "each a word of its own",
		"steps:\n- apply: missing.yaml":                          "kubetest.yaml:2",
		"steps:\n- upgrade: v1.34.3":                             "cannot upgrade",
		"steps:\n- {name: a, test: sh}\n- {name: a, test: sh}\n": `kubetest.yaml:3: two steps are named "a"`,
		"simulate:\n- {image: a, exti: 1}":                       "line 2",
	} {
		write(t, config.FileName, file)
		a.refuses(t, "--up --test", want)
	}
	write(t, config.FileName, "steps:\n- run: [sh, build.sh]\n- test: ./built-by-it")
	a.valid(t, "--up --test")
	a.refuses(t, "--up --", "no command follows")
	a.refuses(t, "--up --dump -- true", "--dump has no value")
}

func TestARerunKeepsTheFileForItsSteps(t *testing.T) {
	a := appWithSteps(t)
	j := a.valid(t, "--up --focus=a --shard=1/2 --nodes=2 --apply="+config.Absolute("app.yaml"))
	got := strings.Join(j.Rerun.Anywhere, " ")
	want := "kubetest --config=./kubetest.yaml --shard= --nodes=2 --apply=./app.yaml --up --test --down"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if again := a.valid(t, strings.Join(j.Rerun.Anywhere[1:], " ")); stepNames(again) != stepNames(j) {
		t.Errorf("the rerun has the steps %q", stepNames(again))
	}
}

func TestTheFilesInstallationIsNeitherRepeatedNorGivenToEnvtest(t *testing.T) {
	a := newApp(t)
	a.Deployers = append(a.Deployers, envtest.Definition())
	write(t, "cmd/main.go", "package main")
	write(t, "config/m.yaml", "")
	write(t, config.FileName, "images: {app: ./cmd}\nsteps:\n- run: [sh]\n- apply: config\n- test: [sh]")
	if got := stepNames(a.valid(t, "--up --image-registry=example.com/a --apply=./config")); got != "run sh; apply config" {
		t.Errorf("the steps are %s", got)
	}
	if j := a.valid(t, "--deployment=envtest --test"); stepNames(j) != "run sh; test sh" || len(j.Images) > 0 {
		t.Errorf("envtest gets the images %v and the steps %s", j.Images, stepNames(j))
	}
}

func TestAMatrixIsTheProductOfItsKeys(t *testing.T) {
	a := newApp(t)
	write(t, config.FileName, "matrix:\n  extract: [v1.32.3, v1.33.4]\n  option: {a: ['x=1,y=2']}\n  env: {MODE: [on, off]}")
	names := func(line string) (names []string) {
		variants, _, err := a.variants(t, line)
		if err != nil {
			t.Fatal(err)
		}
		for _, v := range variants {
			j := v.Job
			names = append(names, j.Variant+" "+j.Release.Extract.Version()+" "+j.Clusters.Options["a"]+" "+strings.Join(j.Env, ""))
		}
		return names
	}
	if got := names("--up --test"); len(got) != 4 || got[3] != "extract=v1.33.4,option.a=x=1,y=2,env.MODE=off v1.33.4 x=1,y=2 MODE=off" {
		t.Errorf("got %q", got)
	}
	want := []string{"env.MODE=auto v1.34.3 z MODE=auto"}
	if got := names("--up --extract=v1.34.3 --option=a=z --matrix=env.MODE=auto"); !slices.Equal(got, want) {
		t.Errorf("typed flags leave %q", got)
	}
	if got := names("--up --matrix= --matrix=a=1 --matrix=LOG=2"); !slices.Equal(got, []string{"a=1,LOG=2 v1.34.3 1 LOG=2"}) {
		t.Errorf("an empty matrix leaves %q", got)
	}
	typed := []string{"option.a=x=1,y=2 v1.34.3 x=1,y=2 MODE=typed"}
	if got := names("--up --extract=v1.34.3 --env=MODE=typed"); !slices.Equal(got, typed) {
		t.Errorf("a typed variable leaves %q", got)
	}
	for line, want := range map[string]string{
		"--matrix=A=1,2,3,4,5 --matrix=B=1,2,3,4": "over 64 variants", "--matrix=extrct=a,b": `unknown option "extrct"`,
		"--matrix=nodes":     "KEY=A,B",
		"--matrix=nodes=1,1": "twice", "--matrix=extract=v1.32.3,": "empty value",
		"--matrix=dump=a,b": "share --dump", "--nodes=1 --matrix=nodes=2,3": "drop one",
	} {
		a.refuses(t, "--up "+line, want)
	}
}

func TestAKeptClusterIsNotHiddenOrSparedByTheFile(t *testing.T) {
	a := newApp(t)
	e, _ := a.Environment()
	write(t, filepath.Join(e.Ledger.Home, "clusters/dev/record.json"),
		`{"schema": 1, "phase": "up", "ref": {"name": "dev", "deployment": "local"}}`)
	for _, file := range []string{
		"deployment: kind\noption: {image: x}", "deployment: existing\nkubeconfig: k",
		"option: {a: other}\nextract: v1.33.4", "provider: gce",
		"addons: [unknown]", "matrix: {nodes: [1, 2]}", "steps: [{test: ./missing}]",
	} {
		write(t, config.FileName, file)
		for _, line := range []string{"--down", "--down --cluster=dev", "--down --all"} {
			if j := a.valid(t, line); !slices.Equal(j.Clusters.Names, []string{"dev"}) || !j.Clusters.Recorded() || j.Release.Chosen {
				t.Errorf("with %q, %s is about %+v", file, line, j.Clusters)
			}
		}
	}
	write(t, config.FileName, "not: [valid")
	a.refuses(t, "--down", "cluster dev is still up; remove it with: kubetest --down --cluster=dev")
	a.valid(t, "--down --cluster=dev")
	a.refuses(t, "--config=none --down --test-cmd=./missing", "cluster dev is still up")
}

// keep puts a local cluster of this record into the ledger.
func (a App) keep(t *testing.T, record ledger.Record) {
	record.Schema, record.Phase, record.Ref.Name, record.Ref.Deployment = 1, ledger.Up, "dev", "local"
	data, _ := json.Marshal(record)
	e, _ := a.Environment()
	write(t, filepath.Join(e.Ledger.Home, "clusters/dev/record.json"), string(data))
}

func TestTheRerunOfAKeptClusterMakesOneLikeIt(t *testing.T) {
	a := newApp(t)
	write(t, "app.yaml", "")
	made := a.valid(t, "--up --apply=app.yaml --env=A=1")
	a.keep(t, ledger.Record{
		Provenance: made.Clusters.Provenance, Spec: deployers.Spec{Nodes: 2}, Ref: deployers.Ref{Options: deployers.Options{"a": "1"}},
	})
	rerun := a.valid(t, "--focus=a --retries=1 --ttl=1h").Rerun
	got := []string{strings.Join(rerun.Anywhere, " "), strings.Join(rerun.Kept, " ")}
	want := []string{
		"kubetest --retries=1 --ttl=1h0m0s --deployment=local --option=a=1 --nodes=2 --apply=app.yaml --up --test --down",
		"kubetest --retries=1 --test",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAHugeMatrixIsRefusedByItsSize(t *testing.T) {
	// Its values are all the same, which a reader that compared them first would complain of.
	values := strings.Repeat("1,", 20_000) + "1"
	a := newApp(t)
	a.refuses(t, "--up --matrix=A="+values, "over 64 variants")
	write(t, config.FileName, "matrix: {A: ["+values+"]}")
	a.refuses(t, "--up", "over 64 variants")
}

func TestTheTimeoutEndsAReadFromAPipe(t *testing.T) {
	a := newApp(t)
	if err := syscall.Mkfifo("pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	for _, flag := range []string{"--config=pipe", "--specs-file=pipe"} {
		if _, _, err := a.variants(t, "--up --timeout=1s "+flag); events.ClassOf(err, "") != events.TimedOut {
			t.Errorf("%s: got %v, want a timeout", flag, err)
		}
	}
}
