package steps

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// The steps that get the run's Kubernetes.
const (
	BuildName   = "Build"
	ExtractName = "Extract"
)

func build(r *job.Run) runner.Step {
	wanted := r.Job.Release
	return runner.Step{
		Name: BuildName,
		Describe: func() runner.Description {
			return runner.Description{Does: "build Kubernetes in its checkout", Commands: []string{shellescape.QuoteCommand(wanted.Build.Command())}}
		},
		Run: func(ctx context.Context, t runner.Task) (err error) {
			built := wanted.Built
			if built == nil {
				built = new(release.Release)
				if *built, err = r.Environment.FetcherFor(t).Build(ctx, wanted.Build); err != nil {
					return err
				}
			}
			r.Build.Set(*built)
			RecordVersion(r, *built)
			return nil
		},
	}
}

// extract resolves the version and fetches what Up will need, which is not Up's time to spend.
func extract(r *job.Run) runner.Stage {
	wanted := r.Job.Release
	var names []string
	if r.Job.Clusters.Creates() {
		names = r.Clusters[0].BinaryNames()
	}
	does := "use Kubernetes " + wanted.Extract.String()
	if wanted.Load != nil {
		does = "use the version and the kubeconfig saved in " + wanted.Load.String()
	}
	if len(names) > 0 {
		does += ": " + strings.Join(names, ", ")
	}
	return when(wanted.Chosen && !wanted.Builds() || len(names) > 0, runner.Step{
		Name: ExtractName, Describe: runner.Does("%s", does),
		Run: func(ctx context.Context, t runner.Task) error {
			if err := load(ctx, r, t); err != nil {
				return err
			}
			resolved, err := r.Resolve(ctx, t, r.Build)
			if err != nil {
				return err
			}
			RecordVersion(r, resolved)
			_, err = r.Binaries(ctx, t, r.Build, names...)
			return err
		},
	})
}

// load takes the version and the kubeconfig from an earlier run's save.
func load(ctx context.Context, r *job.Run, t runner.Task) error {
	if r.Job.Release.Load == nil {
		return nil
	}
	saved, kubeconfig, err := r.Environment.FetcherFor(t).Load(ctx, *r.Job.Release.Load)
	if err != nil {
		return err
	}
	r.Build.Set(saved)
	path := filepath.Join(r.Journal.WorkDir(), "saved-kubeconfig")
	for _, c := range r.Clusters {
		c.SetOption(cluster.KubeconfigOption, path)
	}
	return os.WriteFile(path, kubeconfig, 0o600)
}

// RecordVersion says in metadata.json which version the run tests.
func RecordVersion(r *job.Run, tested release.Release) {
	if tested.Version != "" {
		r.Metadata("job-version", tested.Version)
		r.Metadata("revision", tested.Version)
	}
	if tested.Marker != "" {
		r.Metadata("version-marker", tested.Marker)
	}
}
