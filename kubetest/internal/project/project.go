// Package project reads a project's files, and proposes its first kubetest.yaml. It starts no program.
// What it proposes is a guess for a person to read: no run depends on this package.
package project

import (
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/kubetest/internal/release"
)

// Proposal is a job for a project.
type Proposal struct {
	// Doubts say what could not be told, each in a sentence or two.
	Doubts []string

	version, versionReason string
	images                 []builtImage
	install                installation
	tests                  testSteps
}

// Propose reads the project whose directory has this name.
func Propose(files fs.FS, name string) (*Proposal, error) {
	t, err := readTree(files, name)
	if err != nil {
		return nil, err
	}
	p := &Proposal{}
	p.chooseVersion(t.requirement("k8s.io/api"))
	p.install = p.chooseInstallation(t)
	if missing := p.install.missing; len(missing) > 0 {
		p.doubtf("%s needs %s, which is not there. Generate it first, as make manifests generate does.", p.install.dir, abridge(missing))
	}
	p.images = p.chooseImages(t)
	p.tests = p.chooseTests(t)
	return p, nil
}

func (p *Proposal) doubtf(format string, args ...any) {
	p.Doubts = append(p.Doubts, fmt.Sprintf(format, args...))
}

// chooseVersion takes the release that kubetest has been run with whose minor version is nearest to the module's.
func (p *Proposal) chooseVersion(api string) {
	if !semver.IsValid(api) || semver.MajorMinor(api) == "v0.0" {
		return
	}
	wanted := strings.Replace(semver.MajorMinor(api), "v0.", "v1.", 1)
	for _, version := range release.Tested() {
		if p.version == "" || semver.Compare(semver.MajorMinor(version), wanted) <= 0 {
			p.version = version
		}
	}
	p.versionReason = "go.mod has k8s.io/api " + api
	if semver.MajorMinor(p.version) != wanted {
		p.doubtf("k8s.io/api %s is that of Kubernetes %s. The nearest version that kubetest knows is %s.", api, wanted, p.version)
	}
}
