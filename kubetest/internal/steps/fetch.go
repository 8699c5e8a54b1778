package steps

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/internal/bucket"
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

func buildKubernetes(build *cluster.Build, wanted job.Release) runner.Runnable {
	return runner.Runnable{
		Name: BuildName,
		Describe: func() runner.Description {
			command := shellescape.QuoteCommand(wanted.Build.Command())
			return runner.Description{Does: "build Kubernetes in its checkout", Commands: []string{command}}
		},
		Run: func(ctx context.Context, t runner.Task) (err error) {
			built := wanted.Built
			if built == nil {
				built = new(release.Release)
				if *built, err = build.Fetcher(t).Build(ctx, wanted.Build); err != nil {
					return err
				}
			}
			build.Set(*built)
			RecordVersion(t, *built)
			return nil
		},
	}
}

// extract resolves the version and fetches what Up will need, which is not Up's time to spend.
func extract(build *cluster.Build, wanted job.Release, sites []*Site, creates bool) runner.Stage {
	var names []string
	if creates {
		names = sites[0].Cluster.BinaryNames()
	}
	does := "use Kubernetes " + wanted.Extract.String()
	if wanted.Load != nil {
		does = "use the version and the kubeconfig saved in " + wanted.Load.String()
	}
	if len(names) > 0 {
		does += ": " + strings.Join(names, ", ")
	}
	return when(wanted.Chosen && !wanted.Builds() || len(names) > 0, runner.Runnable{
		Name: ExtractName, Describe: runner.Does("%s", does),
		Run: func(ctx context.Context, t runner.Task) error {
			if err := load(ctx, t, build, wanted.Load, sites); err != nil {
				return err
			}
			resolved, err := build.Resolve(ctx, t)
			if err != nil {
				return err
			}
			RecordVersion(t, resolved)
			_, err = build.Binaries(ctx, t, names...)
			return err
		},
	})
}

// load takes the version and the kubeconfig from an earlier run's save.
func load(ctx context.Context, t runner.Task, build *cluster.Build, from *bucket.URL, sites []*Site) error {
	if from == nil {
		return nil
	}
	saved, kubeconfig, err := build.Fetcher(t).Load(ctx, *from)
	if err != nil {
		return err
	}
	build.Set(saved)
	for _, site := range sites {
		path := filepath.Join(site.WorkDir, "saved-kubeconfig")
		site.Cluster.SetOption(cluster.KubeconfigOption, path)
		err = errors.Join(err, os.WriteFile(path, kubeconfig, 0o600))
	}
	return err
}

// RecordVersion says in metadata.json which version the run tests.
func RecordVersion(t runner.Task, tested release.Release) {
	if tested.Version != "" {
		t.Metadata("job-version", tested.Version)
		t.Metadata("revision", tested.Version)
	}
	if tested.Marker != "" {
		t.Metadata("version-marker", tested.Marker)
	}
}
