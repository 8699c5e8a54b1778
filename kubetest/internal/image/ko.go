package image

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/signals/proc"
)

// Where ko puts a program, and the directory kodata of its package.
const (
	koPrograms = "/ko-app"
	koData     = "/var/run/ko"
)

// KoSource returns the source that a ko:// name stands for, in the module at the builder's Dir or among its dependencies.
func (b Builder) KoSource(ctx context.Context, imageName string) (Source, error) {
	importPath := strings.TrimPrefix(imageName, KoPrefix)
	dir, err := proc.Text(ctx, b.withDefaults().goCommand(b.Dir, "list", "-find", "-f={{.Dir}}", "--", importPath))
	if err != nil {
		return Source{}, events.Classify(events.TestFailure, fmt.Errorf("find the package of the image %s: %w", imageName, err))
	}
	s := Source{Name: imageName, Go: dir, importedFrom: filepath.Join(b.Dir, ".")}
	return s, s.Validate()
}

// likeKo lays the image out as ko does.
func (p *program) likeKo(s Source) {
	importPath := strings.TrimPrefix(s.Name, KoPrefix)
	if s.importedFrom != "" { // a dependency is built with the versions of the module that imports it
		p.from, p.pattern = s.importedFrom, importPath
	}
	p.target, p.env = path.Join(koPrograms, path.Base(importPath)), []string{"KO_DATA_PATH=" + koData}
	if data := filepath.Join(p.dir, "kodata"); isDir(data) {
		if p.files == nil {
			p.files = map[string]string{}
		}
		p.files[data] = koData
	}
}
