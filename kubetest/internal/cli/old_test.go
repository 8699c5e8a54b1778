package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// TestNoOldFlagIsIgnored gives each flag to a job that has a use for it, and to one that has none.
func TestNoOldFlagIsIgnored(t *testing.T) {
	a := newApp(t)
	const gce = "--provider=gce --up --test --down "
	uses := map[string][2]string{ // a value, and the job
		"provider": {"skeleton", "--up --test"}, "extract-source": {"true", gce + "--extract=ci/latest"},
		"stage-suffix": {"x", gce + "--build --stage=gs://bucket/ci"}, "no-allow-dup": {"true", gce + "--build --stage=gs://bucket/ci"},
		"soak": {"true", "--provider=gce --test"}, "soak-duration": {"1h", "--provider=gce --test --soak"},
		"test-cmd-name": {"x", gce + "--test-cmd=true"}, "node-args": {"x", gce + "--node-tests"},
		"node-test-args":       {"x", gce + "--node-tests"},
		"kubemark-master-size": {"x", gce + "--kubemark"}, "cluster-ip-range": {"10.0.0.0/8", gce}, "boskos-wait-duration": {"1m", gce},
		"image-family":       {"x", gce + "--image-family=f --image-project=p"},
		"image-project":      {"x", gce + "--image-family=f --image-project=p"},
		"check-version-skew": {"false", gce}, "verbose-commands": {"false", gce}, "gcp-nodes": {"7", gce}, "gke-down-timeout": {"7m", gce},
		"aws-region": {"x", "--up --deployment=aws"}, "gke-release-channel": {"x", "--up --deployment=gke"},
	}
	effect := func(line string) (string, error) {
		if !strings.Contains(line, "--kind-cluster-name") {
			line += " --cluster=c" // a new name would differ every time
		}
		m, c, flags, err := a.parse(t, "--dry-run "+line)
		if err != nil {
			return "", err
		}
		data, err := json.Marshal([]any{
			lifecycle.Describe(m, c), c.Clusters.Spec.Nodes, c.Release.Stage, c.Extension,
			c.MetadataFiles, c.Notices, c.Timeouts, flags.Verbose.Value,
		})
		return string(data), err
	}
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	newDocument().Define(all, "")
	all.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			return
		}
		use, special := uses[flag.Name]
		if !special {
			if use = [2]string{"x", gce}; flag.Value.Type() == "bool" {
				use[0] = "true"
			} else if strings.HasPrefix(flag.Name, "kind-") {
				use[1] = "--up --deployment=kind"
			}
		}
		for _, job := range []string{use[1], "--up --test --down"} {
			before, _ := effect(job)
			after, err := effect(job + " --" + flag.Name + "=" + use[0])
			switch {
			case err != nil && (job == use[1] || !strings.Contains(err.Error(), "--"+flag.Name)):
				t.Errorf("--%s with %s: %v", flag.Name, job, err)
			case before == after && (job == use[1] ||
				flag.DefValue != "true" && flag.Name != "verbose-commands"): // those two switch off what is off
				t.Errorf("--%s is ignored with %s", flag.Name, job)
			}
		}
	})
}

func TestWhatIsGoneIsRefusedWithItsAlternative(t *testing.T) {
	a := newApp(t)
	for line, want := range map[string]string{
		"--registry=r.example": "push them", "--kops-nodes=2": "plugin", "--kops=bin/kops": "plugin", "--aksengine-location=x": "Azure",
		"--test-azure-disk-csi-driver": "Azure", "--kubemark-build-script-url=x": "Azure",
		"--gke-shape={}": "--nodes", "--gke-create-nat": "--deployment=existing",
		"--kind-binary-version=stable": "built in", "--deployment=kops": "plugin", "--deployment=conformance": "--deployment=existing",
		"--provider=local --deployment=local": "without --provider", "--provider=gke": "--deployment=gke",
		"--deployment=aws --gcp-zone=z":       "--gcp-zone",
		"--extract=v1.33.0 --extract=v1.34.0": "skew", "--provider=gce --test --skew --extract=v1.34.0": "two --extract",
		"--provider=gce --test --shard=1/2": "--suite", "--provider=gce --kubemark-nodes=5": "needs --kubemark",
		"--provider=gce --image-family=f": "--image-project",
	} {
		a.refuses(t, "--up "+line, want)
	}
}

func TestProviderChangesTheDefaults(t *testing.T) {
	a := newApp(t, "GINKGO_PARALLEL=y", "GINKGO_PARALLEL_NODES=7", "CLUSTER_NAME=inherited")
	if c := a.valid(t, "--up --test --provider=gce"); c.Clusters.Deployer.Name != "bash" || c.Clusters.Names[0] != "inherited" {
		t.Errorf("got %+v", c.Clusters)
	}
	if c := a.valid(t, "--up --test --provider=skeleton --deployment=kind --ginkgo-parallel=2"); !steps.Sources(c)[0].Kubernetes ||
		c.Tests.Parallel != 7 {
		t.Errorf("got %+v", c.Steps)
	}
	if c := a.valid(t, "--up --test --ginkgo-parallel=2"); !steps.Sources(c)[0].IsBuiltin() ||
		c.Tests.Parallel != 2 || c.Clusters.Names[0] == "inherited" {
		t.Errorf("the old variables reached a new job: %+v", c)
	}
}

func TestAScriptedRunIsRerunWithItsSelection(t *testing.T) {
	c := newApp(t).valid(t, "--provider=gce --test --gcp-nodes=3 --test_args=--ginkgo.focus=A --skip=B --dump=out")
	got := strings.Join(c.Rerun.Anywhere, " ")
	want := "kubetest --test --deployment=bash --nodes=3 --skip=B --test_args=--ginkgo.focus=A --provider=gce"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
