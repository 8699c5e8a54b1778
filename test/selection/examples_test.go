package selection

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestTheProwExampleHasValidCommandsForEveryShard(t *testing.T) {
	tr := newTrial(t)
	tr.Write("test/e2e/e2e_test.go", "package e2e\n")
	var config struct {
		Presubmits map[string][]struct {
			Spec struct{ Containers []struct{ Args []string } }
		}
	}
	data, err := os.ReadFile(filepath.Join(clitest.Root(t), "examples", "sharding", "prow.yaml"))
	if err == nil {
		err = yaml.Unmarshal(data, &config)
	}
	jobs := config.Presubmits["example/project"]
	if err != nil || len(jobs) < 2 {
		t.Fatalf("%d jobs: %v", len(jobs), err)
	}
	for i, job := range jobs {
		args := job.Spec.Containers[0].Args
		if shard := fmt.Sprintf("--shard=%d/%d", i+1, len(jobs)); !slices.Contains(args, shard) {
			t.Errorf("%q lacks %s", args, shard)
		}
		tr.Run(append(args, "--dry-run")...).Expect(0)
	}
}

// exampleJob returns the Job that ends an example file, which must have no unknown field.
func exampleJob(t *testing.T, file string) (job batchv1.Job) {
	data, err := os.ReadFile(filepath.Join(clitest.Root(t), "examples", "sharding", file))
	documents := strings.Split(string(data), "\n---\n")
	if err = errors.Join(err, yaml.UnmarshalStrict([]byte(documents[len(documents)-1]), &job)); err != nil {
		t.Fatal(err)
	}
	return job
}

func TestTheCommandsOfTheIndexedJobExampleRunEachSpecOnce(t *testing.T) {
	names := numbered(7, "spec %d")
	tr := newTrial(t, named(names...)...)
	argsOf := func(job batchv1.Job, index string) (args []string) {
		for _, arg := range job.Spec.Template.Spec.Containers[0].Args {
			args = append(args, strings.NewReplacer("/results", "results", "$(JOB_COMPLETION_INDEX)", index).Replace(arg))
		}
		return args
	}
	shards := exampleJob(t, "indexed-job.yaml")
	for i := range *shards.Spec.Completions {
		tr.Env = append(tr.Env, fmt.Sprint("JOB_COMPLETION_INDEX=", i))
		tr.Run(append(argsOf(shards, fmt.Sprint(i)), "--deployment=stub", tr.Suite())...).Expect(0)
	}
	tr.Run(argsOf(exampleJob(t, "report-job.yaml"), "")...).Expect(0)
	expectSame(t, tr.Begun(), names...)
}
