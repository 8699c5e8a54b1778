// Package action runs the steps of action.yml as GitHub's runner would. The actions that it uses are only noted.
package action

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/testutil/clitest"
)

type step struct {
	ID, If, Uses, Run string
	With, Env         map[string]string
}

// job is one use of the action. Its cluster is the file "cluster".
type job struct {
	*clitest.Sandbox
	t *testing.T
	// context holds what an expression can name.
	context map[string]string
	// used holds each step that uses another action, with its expressions replaced.
	used   []step
	output string
}

const deployer = `#!/bin/sh
case $1 in
describe) echo '{"protocol": 1, "verbs": ["up", "down"], "kubeconfig": false}' ;;
up) : >"$WORK/cluster"; mkdir -p "$KUBETEST_CACHE/kubernetes"; : >"$KUBETEST_CACHE/kubernetes/kubectl" ;;
down) eval "$ON_DOWN"; rm -f "$WORK/cluster" ;;
esac
`

func newJob(t *testing.T, args string) *job {
	t.Parallel()
	j := &job{Sandbox: clitest.New(t), t: t}
	temp := t.TempDir()
	j.context = map[string]string{
		"inputs.args": args, "inputs.name": "e2e (v1.34, linux/amd64)",
		"runner.temp": temp, "github.run_id": "7", "github.run_attempt": "1",
		"steps.binary.outputs.cache-hit": "true",
	}
	j.Write(filepath.Join(j.Bin, "kubetest-deployer-stub"), deployer)
	j.Write(filepath.Join(j.Bin, "sysctl"), "#!/bin/sh\necho 0\n") // the machine's settings stay as they are
	if err := os.Symlink(j.Binary, filepath.Join(j.Bin, "kubetest")); err != nil {
		t.Fatal(err)
	}
	j.Env = append(j.Env, "WORK="+j.Dir, "GITHUB_ACTION_PATH="+clitest.Root(t), "GITHUB_WORKFLOW=Build, test",
		"GITHUB_PATH="+filepath.Join(temp, "path"), "RUNNER_TEMP="+temp, "RUNNER_OS=Linux", "RUNNER_ARCH=X64")
	return j
}

func (j *job) expand(values map[string]string) map[string]string {
	expanded := map[string]string{}
	for key, value := range values {
		expanded[key] = regexp.MustCompile(`\$\{\{ .*? }}`).ReplaceAllStringFunc(value, func(expression string) string {
			return j.context[strings.Trim(expression, "${ }")]
		})
	}
	return expanded
}

// holds judges a condition that is made of always(), == and !=, joined by &&.
func (j *job) holds(condition string, succeeded bool) bool {
	condition, always := strings.CutPrefix(condition, "always() && ")
	for term := range strings.SplitSeq(condition, " && ") {
		if words := strings.Fields(term); term != "" && (j.context[words[0]] == strings.Trim(words[2], "'")) != (words[1] == "==") {
			return false
		}
	}
	return succeeded || always
}

// run runs the steps, and reports whether all succeeded. cancel, if set, is given kubetest's step while it runs.
func (j *job) run(cancel func(*clitest.Process)) (succeeded bool) {
	var action struct{ Runs struct{ Steps []step } }
	if err := yaml.Unmarshal([]byte(j.Read(filepath.Join(clitest.Root(j.t), "action.yml"))), &action); err != nil {
		j.t.Fatal(err)
	}
	succeeded = true
	for _, s := range action.Runs.Steps {
		outcome := "success"
		switch {
		case !j.holds(s.If, succeeded):
			outcome = "skipped"
		case s.Uses != "":
			s.With = j.expand(s.With)
			j.used = append(j.used, s)
		case s.ID == "run" && cancel != nil:
			p := j.start(s)
			cancel(p)
			j.await(s, p)
			outcome, succeeded = "cancelled", false
		case j.await(s, j.start(s)) != 0:
			outcome, succeeded = "failure", false
		}
		j.context["steps."+s.ID+".outcome"] = outcome
	}
	return succeeded
}

func (j *job) start(s step) *clitest.Process {
	bash, err := exec.LookPath("bash")
	if err != nil {
		j.t.Fatal(err)
	}
	return j.StartWith(func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = bash, []string{"bash", "-eo", "pipefail", j.Write("step.sh", s.Run+"\n")}
		cmd.Env = append(slices.Clip(cmd.Env), "GITHUB_OUTPUT="+j.Write("outputs", ""))
		for name, value := range j.expand(s.Env) {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	})
}

func (j *job) await(s step, p *clitest.Process) (code int) {
	outcome := p.Wait()
	j.output += outcome.Stdout + outcome.Stderr
	for line := range strings.Lines(j.Read("outputs")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		j.context["steps."+s.ID+".outputs."+name] = value
	}
	return outcome.Code
}

// saved returns the last element of the path of each cache that was saved.
func (j *job) saved() (names []string) {
	for _, s := range j.used {
		if strings.HasPrefix(s.Uses, "actions/cache/save@") {
			names = append(names, filepath.Base(s.With["path"]))
		}
	}
	return names
}

func (j *job) exists(name string) bool {
	_, err := os.Stat(j.Path(name))
	return err == nil
}

func TestSeveralLinesOfArgsAndCommasInNames(t *testing.T) {
	j := newJob(t, "--deployment=stub --up\r\n# a comment\n--down \\\n  -- touch 'two words'$UNSET\n")
	if !j.run(nil) || !j.exists("two words") || j.exists("cluster") {
		t.Fatalf("not every line of args took effect:\n%s", j.output)
	}
	if got := j.saved(); !slices.Equal(got, []string{"kubernetes", "timings"}) {
		t.Errorf("the caches %q were saved", got)
	}
	for _, s := range j.used {
		if keys := s.With["key"] + s.With["restore-keys"]; strings.HasPrefix(s.Uses, "actions/cache") {
			if !regexp.MustCompile(`^kubetest-[^,]{20,500}$`).MatchString(keys) {
				t.Errorf("%s would refuse the keys %q", s.Uses, keys)
			}
		} else if s.With["name"] != "e2e (v1.34, linux-amd64)" || !j.exists(filepath.Join(s.With["path"], "report.html")) {
			t.Errorf("the upload is %v", s.With)
		}
	}
}

func TestArgsThatAreNotArgumentsAreRefused(t *testing.T) {
	j := newJob(t, "--deployment=stub --up | tee log")
	if j.run(nil) || j.exists("cluster") || !strings.Contains(j.output, "::error::The input args") {
		t.Errorf("the job printed:\n%s", j.output)
	}
}

func TestAFailedJobKeepsItsDownloads(t *testing.T) {
	j := newJob(t, "--deployment=stub --up --down -- false")
	if j.run(nil) || !slices.Equal(j.saved(), []string{"kubernetes"}) {
		t.Errorf("the caches %q were saved, after:\n%s", j.saved(), j.output)
	}
}

func TestACancelledJobLeavesNothing(t *testing.T) {
	j := newJob(t, `--deployment=stub --up --down -- sh -c ': >testing; exec sleep 600'`)
	// Down outlasts the runner's patience, and would outlast the steps that follow if none waited for it.
	j.Env = append(j.Env, `ON_DOWN=until [ -e "$WORK/killed" ]; do sleep 0.1; done; sleep 2`)
	j.run(func(p *clitest.Process) {
		p.Await("the test", func() bool { return j.exists("testing") })
		p.Signal(syscall.SIGINT)
		time.Sleep(7500 * time.Millisecond)
		p.Signal(syscall.SIGTERM)
		time.Sleep(2500 * time.Millisecond)
		p.Signal(syscall.SIGKILL)
		j.Write("killed", "")
	})
	// Here the runner kills every process that the job started.
	if j.exists("cluster") || len(j.Clusters()) > 0 {
		t.Errorf("the cluster is left at the job's end:\n%s", j.output)
	}
	if result := j.Result(j.context["steps.prepare.outputs.report"]); !result.Finished || result.ExitCode == 0 {
		t.Errorf("the uploaded report has the exit code %d (finished: %t)", result.ExitCode, result.Finished)
	}
}
