package cli

import (
	"strings"

	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/release"
)

// release checks the flags that say which Kubernetes to use, and where it goes.
func (a App) release(f *runFlags, p *problems) job.Release {
	var r job.Release
	var err error
	extract := ""
	if len(f.extract) > 0 {
		extract = f.extract[len(f.extract)-1]
	}
	r.Extract = a.extract(extract, p)
	r.Build, err = release.ParseBuild(f.build)
	p.add(err)
	builds := r.Build.Command() != nil
	if r.Chosen = extract != "" || builds; builds && extract != "" && extract != "local" {
		p.addf("--build and --extract=%s both say which Kubernetes to use; drop one", extract)
	}
	if to := a.bucketURL("stage", f.stage, p); to != nil {
		r.Stage = &release.Staging{To: *to}
		if !r.Chosen {
			p.addf("--stage needs a build to copy; add --build")
		}
	}
	r.Publish, r.Save = a.bucketURL("publish", f.publish, p), a.bucketURL("save", f.save, p)
	if r.Publish != nil && r.Publish.Path == "" {
		p.addf("--publish=%s: name an object, as in %[1]s/ci/latest-green.txt", r.Publish)
	}
	if r.Save != nil && f.up && (f.down || f.clusters > 1) {
		p.addf("--save is for one cluster that stays up; drop --down and --clusters")
	}
	if r.Save != nil && !f.up {
		r.Save, r.Load, r.Chosen = nil, r.Save, true
		if builds {
			p.addf("--build and a --save without --up both say which Kubernetes to use; drop one")
		}
	}
	return r
}

// extract reads a value of --extract. One that its variables leave empty must not pass for the default version.
func (a App) extract(value string, p *problems) release.Extract {
	expanded := a.expand(value)
	if strings.TrimSpace(expanded) == "" && strings.Contains(value, "$") {
		p.addf("--extract=%s is empty once its variables are filled in; set them, or drop the flag", value)
	}
	extract, err := release.ParseExtract(expanded)
	p.add(err)
	return extract
}

func (a App) bucketURL(flag, value string, p *problems) *bucket.URL {
	if value == "" {
		return nil
	}
	url, err := bucket.Parse(value)
	if err != nil {
		p.addf("--%s: %w", flag, err)
		return nil
	}
	if a.Store == nil {
		p.addf("--%s: this binary was built without a store; give app.Program one", flag)
	}
	return &url
}
