package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/podcover"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
	"github.com/kubetest/kubetest/signals/proc"
)

// program is a Go main package, as go is told of it.
type program struct {
	// dir holds its files, and go runs in from.
	dir, from string
	// pattern names it there.
	pattern string
	// target is its path in the image, and env and files are what else the image gets.
	target string
	env    []string
	files  map[string]string
	// covered says that it is built for coverage, and stopSignal is then what stops it.
	covered    bool
	stopSignal string
}

// fromGo builds a static program, and puts it and its files on a base.
func (b Builder) fromGo(ctx context.Context, c *cache, s Source) (deployers.Image, error) {
	p := b.programOf(s)
	base, err := b.base(ctx, c, s.Base)
	if err != nil {
		return deployers.Image{}, err
	}
	binary := filepath.Join(c.dir, "program")
	if b.Cover {
		if p.dir, p.covered, err = b.coverable(ctx, p); err != nil {
			return deployers.Image{}, err
		}
	}
	if err := b.goBuild(ctx, c, p, binary); err != nil {
		return deployers.Image{}, err
	}
	digest, err := digestOfFile(ctx, binary)
	if err != nil {
		return deployers.Image{}, err
	}
	if p.covered {
		p.env = append(p.env, podcover.Variable(fingerprint(digest)))
	}
	if p.covered && s.Base == "" { // on a base, a container may run another program
		p.stopSignal = podcover.StopSignal
	}
	var added []layer
	if len(p.files) > 0 {
		files, err := filesLayer(ctx, c.work(), p.files)
		if err != nil {
			return deployers.Image{}, err
		}
		added = append(added, files)
	}
	input := fingerprint(base.id, digest, fmt.Sprint(content{layers: added}.diffIDs(), p.target, p.env))
	image, err := c.image(ctx, input, func() (content, error) {
		top, err := newLayer(c.work(), func(w io.Writer) error {
			files := tar.NewWriter(w)
			return errors.Join(addFile(files, p.target[1:], 0o755, binary), files.Close())
		})
		if err != nil {
			return content{}, err
		}
		below, err := base.read()
		if err != nil {
			return content{}, err
		}
		return p.on(below, append(added, top))
	})
	image.Covered = p.covered
	return image, err
}

// coverable returns the program's directory as go spells it, and whether that is the user's own: go takes no overlay on a dependency.
func (b Builder) coverable(ctx context.Context, p program) (dir string, own bool, err error) {
	const format = "-f={{if .Module}}{{.Module.Main}}{{else}}true{{end}} {{.Dir}}"
	answer, err := proc.Text(ctx, b.goCommand(p.from, "list", "-find", format, p.pattern))
	isMain, dir, _ := strings.Cut(answer, " ")
	return dir, isMain == "true", events.Classify(events.TestFailure, err)
}

func (b Builder) programOf(s Source) program {
	p := program{dir: s.Go, from: s.Go, pattern: ".", files: maps.Clone(s.Files)}
	if !isDir(s.Go) {
		p.dir, p.from, p.pattern = filepath.Dir(s.Go), filepath.Dir(s.Go), filepath.Base(s.Go)
	}
	p.target = "/" + filepath.Base(p.dir)
	if strings.HasPrefix(s.Name, KoPrefix) {
		p.likeKo(s)
	}
	p.target = path.Clean(cmp.Or(s.Path, p.target))
	return p
}

// on returns base with the layers added, and the program as its entry point.
func (p program) on(base content, layers []layer) (content, error) {
	config, err := v1.ParseConfigFile(bytes.NewReader(base.config))
	if err != nil {
		return content{}, err
	}
	base.layers = slices.Concat(base.layers, layers)
	config.RootFS.DiffIDs, config.History = base.diffIDs(), nil
	config.Config.Entrypoint, config.Config.Cmd = []string{p.target}, nil
	config.Config.StopSignal = cmp.Or(p.stopSignal, config.Config.StopSignal)
	config.Config.Env = append(config.Config.Env, p.env...)
	for i, entry := range config.Config.Env {
		if strings.HasPrefix(entry, "PATH=") && path.Dir(p.target) == koPrograms {
			config.Config.Env[i] += ":" + koPrograms
		}
	}
	base.config, err = json.Marshal(config)
	return base, err
}

func (b Builder) goCommand(dir string, args ...string) proc.Command {
	return proc.Command{
		Path: "go", Name: "go " + args[0], Args: args, Dir: dir, Output: b.Output,
		Env: slices.Concat(b.Env, []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + b.arch()}),
	}
}

// goBuild links only if the binary that is already there is out of date. go reads no more than
// its head to tell, so one that anything else has touched since the last build is removed first.
func (b Builder) goBuild(ctx context.Context, c *cache, p program, binary string) error {
	own, err := proc.Text(ctx, b.goCommand(p.from, "env", "GOFLAGS"))
	if err != nil {
		return fmt.Errorf("a Go source needs a working go: %w", err)
	}
	recorded, _ := os.ReadFile(binary + ".stamp")
	if stamp, _ := stampOf(binary); stamp != string(recorded) {
		if err := os.RemoveAll(binary); err != nil {
			return err
		}
	}
	var flags []string
	patterns := []string{p.pattern}
	if p.covered {
		if flags, err = podcover.BuildFlags(p.dir, c.work()); err != nil {
			return err
		}
		if strings.HasSuffix(p.pattern, ".go") && p.pattern == filepath.Base(p.pattern) {
			patterns = append(patterns, podcover.File)
		}
	}
	build := b.goCommand(p.from, slices.Concat([]string{"build", "-o", binary}, flags, patterns)...)
	// A commit must not change the image, and symbols double the time of the link. The user's flags come last and win.
	// An interrupted go leaves its temporary files, so they go where we remove them.
	build.Env = append(build.Env, "GOFLAGS=-buildvcs=false -ldflags=-s "+own, "GOTMPDIR="+c.work())
	if err := proc.Run(ctx, build); err != nil {
		return events.Classify(events.TestFailure, err)
	}
	linked, err := elf.Open(binary)
	if err != nil {
		return usage.Errorf("it is not a main package")
	}
	stamp, err := stampOf(binary)
	return errors.Join(err, linked.Close(), os.WriteFile(binary+".stamp", []byte(stamp), 0o644))
}
