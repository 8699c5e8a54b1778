package kubetest2

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
	"github.com/kubetest/kubetest/signals/proc"
)

const prefix = "kubetest2-"

func (*Dialect) Syntax() config.Syntax { return config.Syntax{} }

// Defaults names the cluster of a separate --up, --test or --down by what the deployers know theirs by.
func (k *Dialect) Defaults(d *config.Document, _ func(string) string) *config.Document {
	l, patch := k.Line.Value, d.Blank()
	if l.deployer == "noop" || l.up && l.down {
		return patch
	}
	identity := config.Project()
	if l.idGiven {
		identity = l.runID
	}
	sum := sha256.Sum256([]byte(l.deployer + " " + cmp.Or(l.deployerFlag("cluster-name"), identity)))
	patch.Cluster.Set(fmt.Sprintf("%s%x", prefix, sum[:5]), config.FromFlag)
	return patch
}

func (k *Dialect) Translate(_ context.Context, d *config.Document, target config.Target, problems *usage.Problems) config.Translation {
	l, patch, getenv := k.Line.Value, d.Blank(), target.Environment.Getenv
	if !l.up && !l.down && !l.build && !l.uses() {
		problems.Addf("nothing to do: add --build, --up, --test=TESTER or --down")
	}
	if target.Kept == nil {
		patch.Options.Set(l.options(getenv), config.FromFlag)
	}
	// A cluster that kubetest does not keep is the run's from start to end. The option phases says what the program does.
	if target.Kept == nil && (!l.up || l.deployer == "noop") {
		patch.Cluster.Set("", config.FromDialect)
		patch.Up.Set(true, config.FromDialect)
		patch.Down.Set(true, config.FromDialect)
	}
	var programs []string
	if l.buildsAlone(target.Kept != nil) {
		programs = append(programs, prefix+l.deployer)
	}
	switch {
	case l.tester == "exec" && len(l.testerArgs) == 0:
		problems.Addf("--test=exec has no command; give one after --")
	case !slices.Contains([]string{"", "exec", "ginkgo"}, l.tester):
		programs = append(programs, prefix+"tester-"+l.tester)
	}
	for _, program := range programs {
		if _, err := proc.LookPath(program, "", target.Environment.Env); err != nil && !d.DryRun.Value {
			problems.Addf("%s is not on PATH; install it. For one of kubetest2's own, run: go install sigs.k8s.io/kubetest2/%[1]s@latest",
				program)
		}
	}
	return config.Translation{
		Patch: patch, OwnTests: true, Rerun: l.argv, Env: []string{"KUBETEST2_VERSION=kubetest " + target.Environment.Version},
		Extend: func(j *job.Job) { l.extend(j, target) },
	}
}

// uses reports whether something runs on the cluster.
func (l *line) uses() bool { return l.tester != "" || len(l.preTestCmd)+len(l.postTestCmd) > 0 }

// buildsAlone reports whether --build needs a call of its own, since the run starts the program for nothing else.
func (l *line) buildsAlone(kept bool) bool {
	return l.build && l.deployer != "noop" && (kept || !l.up && !l.uses())
}

func (l *line) programArgs() []string {
	args := slices.Concat(l.deployerArgs, []string{"--run-id=" + l.runID, "--rundir=" + filepath.Dir(l.runDir)})
	if l.build {
		args = append(args, "--build")
	}
	return args
}

func (l *line) options(getenv func(string) string) config.Pairs {
	kubeconfig, phases := getenv("KUBECONFIG"), "none"
	switch {
	case l.deployer == "noop":
		kubeconfig = cmp.Or(l.deployerFlag("kubeconfig"), kubeconfig)
	case l.up:
		phases = "up,test,down"
	case l.uses() && l.down:
		phases = "test,down"
	case l.uses():
		phases = "test"
	case l.down:
		phases = "down"
	}
	if !l.up || !l.down { // the job's other commands look for the cluster there
		kubeconfig = cmp.Or(kubeconfig, filepath.Join(getenv("HOME"), ".kube", "config"))
	}
	pairs := config.Pairs{
		{Key: "args", Value: shellquote.Join(l.programArgs()...)},
		{Key: "phases", Value: phases},
		{Key: "kubeconfig-variable", Value: kubeconfig},
	}
	for i := range pairs {
		pairs[i].Source = config.FromFlag
	}
	return pairs
}

// extend gives the job kubetest2's steps, and their rows in junit_runner.xml.
func (l *line) extend(j *job.Job, target config.Target) {
	p := &plan{line: l, version: target.Environment.Version, buildsAlone: l.buildsAlone(target.Kept != nil)}
	j.Extension, j.Steps = p, nil
	j.Rows = &events.Rows{Suite: "kubetest2", Names: map[string]string{}}
	add := func(wanted bool, name, row string, action job.Action) {
		if wanted {
			j.Rows.Names[name] = row
		}
		if wanted && action != nil {
			j.Steps = append(j.Steps, job.Step{Name: name, Action: action})
		}
	}
	add(l.build, steps.BuildName, "Build", nil)
	add(l.up, "Up", "Up", nil)
	add(len(l.preTestCmd) > 0, preTestName, preTestName, &command{plan: p, name: preTestName, words: l.preTestCmd})
	switch l.tester {
	case "":
	case "ginkgo":
		add(true, testName, testName,
			&steps.Suite{Pattern: "kubernetes", Args: append([]string{"--report-dir=" + j.Dump}, l.ginkgo.args...)})
		test := &j.Steps[len(j.Steps)-1]
		test.Env, test.Timeout = l.ginkgo.env, l.ginkgo.timeout
	case "exec":
		add(true, testName, testName, &command{plan: p, name: testName, words: l.testerArgs})
	default:
		add(true, testName, testName,
			&command{plan: p, name: testName, words: append([]string{prefix + "tester-" + l.tester}, l.testerArgs...)})
	}
	add(l.noTestRow, testName, "", nil)
	add(len(l.postTestCmd) > 0, "PostTestCmd", "PostTestCmd", &command{plan: p, name: "PostTestCmd", words: l.postTestCmd})
	add(l.down, "TearDown", "Down", nil)
	j.Env = append(j.Env, "KUBETEST2_RUN_DIR="+l.runDir, "KUBETEST2_RUN_ID="+l.runID,
		"PATH="+l.runDir+":"+target.Environment.Getenv("PATH"))
	if l.deployer == "noop" {
		j.Metadata["deployer-version"] = p.version
	}
}
