package resolve

import (
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/release"
)

// release checks the settings that say which Kubernetes to use, and where it goes.
func (r *resolver) release() {
	to, extract := &r.job.Release, ""
	if values := r.Extract.Value; len(values) > 1 {
		r.problems.Addf("--extract is given %d times; for several versions use --matrix extract=A,B. "+
			"Only the skew and upgrade runs of --deployment=bash take two", len(values))
	} else if len(values) == 1 {
		extract = values[0]
	}
	var err error
	to.Extract, err = config.ParseExtract(extract, r.request.getenv)
	r.problems.Add(err)
	to.Build, err = release.ParseBuild(r.Build.Value)
	r.problems.Add(err)
	to.Chosen = extract != "" || to.Builds()
	if to.Builds() && extract != "" && extract != "local" {
		r.problems.Addf("--build and --extract=%s both say which Kubernetes to use; drop one", extract)
	}
	if url := r.bucketURL("stage", r.Stage.Value); url != nil {
		to.Stage = &release.Staging{To: *url}
		if !to.Chosen {
			r.problems.Addf("--stage needs a build to copy; add --build")
		}
	}
	to.Publish, to.Save = r.bucketURL("publish", r.Publish.Value), r.bucketURL("save", r.Save.Value)
	if to.Publish != nil && to.Publish.Path == "" {
		r.problems.Addf("--publish=%s: name an object, as in %[1]s/ci/latest-green.txt", to.Publish)
	}
	switch {
	case to.Save == nil:
	case !r.Up.Value:
		to.Save, to.Load, to.Chosen = nil, to.Save, true
		if to.Builds() {
			r.problems.Addf("--build and a --save without --up both say which Kubernetes to use; drop one")
		}
	case r.Down.Value || r.Clusters.Value > 1:
		r.problems.Addf("--save is for one cluster that stays up; drop --down and --clusters")
	}
}

func (r *resolver) bucketURL(flag, value string) *bucket.URL {
	if value == "" {
		return nil
	}
	url, err := bucket.Parse(value)
	if err != nil {
		r.problems.Addf("--%s: %w", flag, err)
		return nil
	}
	if r.environment.Fetcher.Store == nil {
		r.problems.Addf("--%s: this binary was built without a store; give app.Program one", flag)
	}
	return &url
}
