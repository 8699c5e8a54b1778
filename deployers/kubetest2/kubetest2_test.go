package kubetest2

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/kubetest2test"
)

func TestMain(m *testing.M) { os.Exit(deployertest.Main(m, Roles()...)) }

// world is a machine with the stand-in, and one cluster's Ref.
type world struct {
	*clitest.Sandbox
	deployer
	t   *testing.T
	ref deployers.Ref
}

func newWorld(t *testing.T, binary string, env ...string) *world {
	t.Parallel()
	w := &world{Sandbox: clitest.NewFor(t, binary), t: t}
	w.Write(filepath.Join(w.Bin, "kubetest2-standin"), kubetest2test.Program)
	w.Env = slices.Concat(w.Env, []string{"CALLS=" + w.Path("calls"), "CLOUD=" + t.TempDir()}, env)
	w.host = deployertest.Host(t)
	w.host.Env = slices.Concat(w.Env, []string{"HOME=" + w.Dir})
	definition := Definition("kubetest2-standin")
	w.ref = deployers.Ref{
		Deployment: definition.Name, ID: t.Name(), StateDir: t.TempDir(), Options: deployers.Options{}.WithDefaults(definition.Options),
	}
	t.Cleanup(func() { _ = proc.Reap(context.Background(), owner(w.ref)) })
	return w
}

func (w *world) up() deployers.Cluster {
	w.t.Helper()
	cluster, err := w.Up(w.t.Context(), w.ref, deployers.Spec{})
	if err != nil {
		w.t.Fatal(err)
	}
	return cluster
}

// down calls Down for the named run, and checks the program's calls so far and how much is left in the cloud.
func (w *world) down(run, calls string, left int) error {
	w.t.Helper()
	err := w.Down(proc.WithScope(w.t.Context(), proc.Scope{Tag: run}), w.ref)
	cloud, _ := os.ReadDir(w.host.Getenv("CLOUD"))
	if got := strings.Join(strings.Fields(w.Read("calls")), " "); got != calls || len(cloud) != left {
		w.t.Errorf("after the calls %q, the cloud has %v; want %q and %d (Down: %v)", got, cloud, calls, left, err)
	}
	return err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The stand-in's cluster is a real one, which another kubetest makes.
func TestContract(t *testing.T) {
	w := newWorld(t, clitest.Binary(t), "KUBETEST="+clitest.Binary(t),
		`ON_UP="$KUBETEST" --up --nodes=1 --cluster=c --dump="$CALLS.up" && cp "$("$KUBETEST" kubeconfig --cluster=c)" "$KUBECONFIG"`,
		`ON_DOWN="$KUBETEST" sweep; "$KUBETEST" --down --cluster=c --dump="$CALLS.down"`)
	deployertest.Run(t, deployertest.Config{
		Definition: Definition("kubetest2-standin"), Env: w.Env,
		Gone: func(t *testing.T, ref deployers.Ref) {
			cloud, _ := os.ReadDir(w.host.Getenv("CLOUD"))
			if pids, _ := proc.Tagged(owner(ref)); len(pids) > 0 || len(cloud) > 0 || len(w.Clusters()) > 0 {
				t.Errorf("the processes %v, %v and the clusters %v remain", pids, cloud, w.Clusters())
			}
		},
	})
}

func TestOneProcessServesUpAndDown(t *testing.T) {
	w := newWorld(t, "")
	w.ref.Options["args"] = "--build --run-id='my run'"
	cluster := w.up()
	if !slices.Contains(cluster.Env, "KUBETEST2_RUN_ID=my run") || len(cluster.Env) != 3 ||
		cluster.Metadata["deployer-version"] != "standin" {
		t.Errorf("the cluster is %+v", cluster)
	}
	check(t, w.CollectLogs(proc.WithScope(t.Context(), proc.Scope{Tag: "run"}), w.ref, w.Path("logs")))
	check(t, w.down("run", "build up up-end down down-end", 0))
	if w.Read("logs/node.log") == "" || exists(w.Path("logs/junit_runner.xml")) {
		t.Error("the dump must have the logs of Down, and no second JUnit file")
	}
}

func TestAKilledProgramIsRunAgain(t *testing.T) {
	w := newWorld(t, "")
	w.ref.Options["args"] = "--build"
	w.up()
	check(t, proc.Reap(t.Context(), owner(w.ref)))
	check(t, w.down("run", "build up up-end down down-end", 1)) // the lease died with the process
}

func TestExitZeroAfterASignalIsNoSuccess(t *testing.T) {
	w := newWorld(t, "", `ON_UP=echo $$ >"$CALLS.pid"`, `ON_DOWN=! mkdir "$CALLS.tried"`)
	w.up()
	check(t, proc.Run(t.Context(), proc.Command{Path: "sh", Args: []string{"-c", "kill " + w.Read("calls.pid")}}))
	if err := w.Watch(t.Context(), w.ref); err == nil || !strings.Contains(err.Error(), "as it does after a signal") {
		t.Errorf("Watch = %v", err)
	}
	check(t, w.down("run", "up up-end down down down-end", 1))
}

func TestAFailedDownStaysOneForItsRun(t *testing.T) {
	w := newWorld(t, "", `ON_DOWN=! mkdir "$CALLS.tried"`)
	w.up()
	for range 2 {
		if err := w.down("run", "up up-end down", 2); err == nil || !strings.Contains(err.Error(), "Down went wrong") {
			t.Errorf("Down = %v", err)
		}
	}
	check(t, w.down("sweep", "up up-end down down down-end", 1))
}

func TestAFailedUp(t *testing.T) {
	for name, c := range map[string]struct{ env, args, says, calls string }{
		"Up":    {"ON_UP=false", "", "its Up failed: Up went wrong", "up down down-end"},
		"Build": {"ON_BUILD=false", "--build", "its Build failed", "build"},
		"flags": {"ON_UP=", "--unknown", "refuses its arguments: Error: unknown flag: --unknown", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "", c.env)
			w.ref.Options["args"] = c.args
			if _, err := w.Up(t.Context(), w.ref, deployers.Spec{}); err == nil || !strings.Contains(err.Error(), c.says) {
				t.Errorf("Up = %v", err)
			}
			check(t, w.down("run", c.calls, 0))
		})
	}
}

func TestAnInterruptedUpGivesItsLeaseBack(t *testing.T) {
	w := newWorld(t, "", "ON_UP=hang")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	returned := make(chan error, 1)
	go func() {
		_, err := w.Up(ctx, w.ref, deployers.Spec{})
		returned <- err
	}()
	clitest.Eventually(t, "Up to hang", func() bool { return strings.Contains(w.Read("calls"), "hanging") })
	cancel()
	if err := <-returned; !errors.Is(err, context.Canceled) {
		t.Errorf("Up = %v", err)
	}
	check(t, w.down("run", "up hanging down down-end down down-end", 0))
}

func kubeconfigOf(current string, others ...string) string {
	var contexts, clusters, users string
	for _, name := range append(others, current) {
		contexts += "- {name: " + name + ", context: {cluster: " + name + ", user: " + name + "}}\n"
		clusters += "- {name: " + name + ", cluster: {server: 'https://" + name + ".invalid'}}\n"
		users += "- {name: " + name + ", user: {token: t}}\n"
	}
	return "# a comment\ncurrent-context: " + current + "\ncontexts:\n" + contexts + "clusters:\n" + clusters + "users:\n" + users
}

func TestTheUsersKubeconfigEndsAsItBegan(t *testing.T) {
	const home = ".kube/config"
	for name, c := range map[string]struct{ before, writesTo, written, edited, contexts string }{
		"the program follows KUBECONFIG": {before: kubeconfigOf("mine"), writesTo: "$KUBECONFIG", written: kubeconfigOf("new")},
		"it adds to the file":            {before: kubeconfigOf("mine"), written: kubeconfigOf("new", "mine")},
		"it overwrites the file":         {before: kubeconfigOf("mine", "other"), written: kubeconfigOf("new")},
		"it creates the file":            {written: kubeconfigOf("new")},
		"the user changes the file too": {
			before: kubeconfigOf("mine", "old"), written: kubeconfigOf("new", "mine", "old"), edited: kubeconfigOf("later", "new", "mine"),
			contexts: "later mine",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "", `ON_UP=mkdir -p "$HOME/.kube"; cp "$HOME/written" "`+cmp.Or(c.writesTo, "$HOME/"+home)+`"`)
			w.Write("written", c.written)
			if c.before != "" {
				w.Write(home, c.before)
			}
			w.up()
			if config, err := kube.Load(w.ref.Kubeconfig()); err != nil || config.CurrentContext != "new" || len(config.Contexts) != 1 {
				t.Errorf("the cluster's kubeconfig is %+v, %v", config, err)
			}
			if c.edited != "" {
				w.Write(home, c.edited)
			}
			check(t, w.down("run", "up up-end down down-end", 0))
			if c.edited == "" {
				if got := w.Read(home); got != c.before || exists(w.Path(home)) != (c.before != "") {
					t.Errorf("the file ends as:\n%s", got)
				}
				return
			}
			config, err := kube.Load(w.Path(home))
			check(t, err)
			if strings.Join(slices.Sorted(maps.Keys(config.Contexts)), " ") != c.contexts || config.CurrentContext != "later" {
				t.Errorf("the file ends as:\n%s", w.Read(home))
			}
		})
	}
}

func TestTheUsersOwnClusterIsNotTakenForANewOne(t *testing.T) {
	w := newWorld(t, "")
	w.Write(".kube/config", kubeconfigOf("mine"))
	if !w.up().NoAPI || exists(w.ref.Kubeconfig()) {
		t.Error("tests would run on the user's cluster")
	}
	check(t, w.down("run", "up up-end down down-end", 0))
}
