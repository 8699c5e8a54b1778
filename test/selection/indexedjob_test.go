//go:build testbed

package selection

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const (
	exampleImage = "registry.example.com/project/kubetest:v1"
	// The test bed has no provisioner.
	volume = `{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "results"}, "spec": {
		"accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/var/results"}}}`
)

func output(t *testing.T, stdin string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	text, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", argv, err, text, &stderr)
	}
	return strings.TrimSpace(string(text))
}

// importImage stands in for the example's Dockerfile, which needs a registry.
func importImage(t *testing.T, kubetest string) {
	root := t.TempDir()
	// Some builds of Kubernetes name a dynamic loader, though they load nothing.
	loaders, _ := filepath.Glob("/lib*/ld-linux*")
	files := map[string]string{"bin/kubetest": kubetest, "tmp/.keep": "/etc/hostname"}
	for _, loader := range loaders {
		files[loader] = loader
	}
	for name, path := range clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler") {
		files["kube/"+name] = path
	}
	for name, target := range files {
		link := filepath.Join(root, name)
		output(t, "", "mkdir", "-p", filepath.Dir(link))
		output(t, "", "ln", "-s", target, link)
	}
	output(t, "", "sh", "-c",
		`tar -C "$1" -ch . | $KIND_EXPERIMENTAL_PROVIDER import --change 'ENV PATH=/bin' --change 'ENV HOME=/tmp' - "$2"`,
		"sh", root, exampleImage)
}

func TestTheIndexedJobExampleRunsEachSpecOnce(t *testing.T) {
	s := clitest.New(t)
	importImage(t, s.Binary)
	s.Run("--deployment=kind", "--up", "--nodes=1", "--option=load="+exampleImage).Expect(0)
	kubectl := func(stdin string, args ...string) string {
		t.Helper()
		binary := clitest.KubeBinaries(t, "kubectl")["kubectl"]
		return output(t, stdin, append([]string{binary, "--kubeconfig=" + s.Path("kubeconfig")}, args...)...)
	}
	s.Write("kubeconfig", s.Read(strings.TrimSpace(s.Run("kubeconfig").Expect(0).Stdout)))
	runJob := func(name, file, after, more string) {
		t.Helper()
		example, err := os.ReadFile(filepath.Join(clitest.Root(t), "examples", "sharding", file))
		if err != nil || !strings.Contains(string(example), after) {
			t.Fatalf("%s has no %q: %v", file, after, err)
		}
		kubectl(strings.Replace(string(example), after, after+more, 1), "apply", "--validate=strict", "-f", "-")
		var conditions string
		for ; !strings.Contains(conditions, "Complete"); time.Sleep(2 * time.Second) { // the example has a timeout
			conditions = kubectl("", "get", "job", name, "-o=jsonpath={.status.conditions[*].type}")
			if strings.Contains(conditions, "Failed") {
				t.Fatalf("the Job %s failed:\n%s", name, kubectl("", "logs", "--tail=60", "--prefix", "-l", "job-name="+name))
			}
		}
	}

	const filter = "--label-filter=sig-apps && !Slow"
	kubectl(volume, "apply", "-f", "-")
	runJob("e2e", "indexed-job.yaml", "- --down", "\n            - --extract=/kube\n            - "+filter)
	runJob("e2e-report", "report-job.yaml", "--dump=/results/report", ", --output=json")

	log := kubectl("", "logs", "job/e2e-report")
	var merged events.Result
	if err := json.NewDecoder(strings.NewReader(log[max(0, strings.Index(log, "{")):])).Decode(&merged); err != nil {
		t.Fatalf("%v:\n%s", err, log)
	}
	var passed []string
	clusters := map[string]bool{}
	for _, spec := range merged.Specs {
		if clusters[spec.Cluster] = true; spec.Status == events.Passed && spec.Runs <= 1 {
			passed = append(passed, spec.Name)
		}
	}
	expectSame(t, passed, strings.Split(strings.TrimSpace(s.Run("list", filter).Expect(0).Stdout), "\n")...)
	if len(clusters) != 3 {
		t.Errorf("the specs ran on %v, want three clusters", clusters)
	}
	t.Logf("%d specs passed on %d clusters", len(passed), len(clusters))
}
