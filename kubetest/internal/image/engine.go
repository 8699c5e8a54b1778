package image

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
	"github.com/kubetest/kubetest/signals/proc"
)

// buildRepository names our builds in the engine, so that no image of the user's is replaced.
const buildRepository = "localhost/kubetest-build"

// engine is the command of Docker, Podman or their like.
type engine struct {
	path   string
	env    []string
	output io.Writer
	// isPodman holds also where the command docker leads to Podman.
	isPodman bool
}

// engine obeys the variables of kubebuilder's Makefile and of kind, and returns an engine that answers.
func (b Builder) engine(ctx context.Context, c *cache) (engine, error) {
	e := engine{path: cmp.Or(b.getenv("CONTAINER_TOOL"), b.getenv("KIND_EXPERIMENTAL_PROVIDER"), b.engineOnPath())}
	e.env, e.output = b.Env, b.Output
	if e.path == "" {
		return e, errors.New("it needs Docker, Podman or nerdctl; a Go main package, as in ./cmd:/manager, needs none")
	}
	// An interrupted Podman leaves its files in TMPDIR. Without these conditions it also looks there for its own state.
	if runtime.GOOS == "linux" && (os.Geteuid() == 0 || b.getenv("XDG_RUNTIME_DIR") != "") && filepath.Base(e.path) == "podman" {
		e.env = slices.Concat(e.env, []string{"TMPDIR=" + c.work()})
	}
	version, err := e.text(ctx, "version")
	e.isPodman = strings.Contains(version, "Podman")
	return e, err
}

func (b Builder) engineOnPath() string {
	for _, name := range []string{"docker", "podman", "nerdctl", "finch"} {
		for _, dir := range filepath.SplitList(b.getenv("PATH")) {
			if info, err := os.Stat(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) && info.Mode().IsRegular() {
				return filepath.Join(dir, name)
			}
		}
	}
	return ""
}

func (e engine) command(args ...string) proc.Command {
	return proc.Command{Path: e.path, Name: filepath.Base(e.path) + " " + args[0], Args: args, Env: e.env, Leftovers: proc.KillGroup}
}

func (e engine) text(ctx context.Context, args ...string) (string, error) {
	return proc.Text(ctx, e.command(args...))
}

func (e engine) id(ctx context.Context, image string) (string, error) {
	return e.text(ctx, "image", "inspect", "--format={{.Id}}", image)
}

// save writes the file itself, since Docker from a snap cannot open a hidden directory of the home.
func (e engine) save(ctx context.Context, image, to string) error {
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	// It keeps the first failure to write, which the command would not be told of.
	buffered := bufio.NewWriter(file)
	command := e.command("save", image)
	command.Stdout, command.Output = buffered, e.output
	return errors.Join(proc.Run(ctx, command), buffered.Flush(), file.Close())
}

func (b Builder) fromEngine(ctx context.Context, c *cache, image string) (deployers.Image, error) {
	e, err := b.engine(ctx, c)
	if err != nil {
		return deployers.Image{}, err
	}
	id, err := e.id(ctx, image)
	if err != nil {
		return deployers.Image{}, usage.Errorf("build or pull it first: %w", err)
	}
	return b.fromID(ctx, c, e, id)
}

func (b Builder) fromID(ctx context.Context, c *cache, e engine, id string) (deployers.Image, error) {
	return c.image(ctx, id, func() (content, error) {
		saved := filepath.Join(c.work(), "saved.tar")
		if err := e.save(ctx, id, saved); err != nil {
			return content{}, err
		}
		return b.readArchive(ctx, c, saved)
	})
}

// fromDockerfile gives each build a tag that no image had before, so that what bears it is this build's output.
// That image stays in the engine as the cache of the next build, which removes it.
func (b Builder) fromDockerfile(ctx context.Context, c *cache, s Source) (deployers.Image, error) {
	e, err := b.engine(ctx, c)
	if err != nil {
		return deployers.Image{}, err
	}
	family := buildRepository + ":" + fingerprint(c.dir) + "-"
	tag := family + strings.ToLower(rand.Text()[:10])
	if err := e.build(ctx, s, b.arch(), tag); err != nil {
		return deployers.Image{}, events.Classify(events.TestFailure, err)
	}
	id, err := e.id(ctx, tag)
	if err != nil {
		return deployers.Image{}, fmt.Errorf("the builder left no image in the engine; choose another with BUILDX_BUILDER: %w", err)
	}
	e.removeEarlier(ctx, family, tag)
	return b.fromID(ctx, c, e, id)
}

func (e engine) build(ctx context.Context, s Source, arch, tag string) error {
	args := []string{"build", "--platform=linux/" + arch, "--tag=" + tag, "--file=" + s.Dockerfile}
	// Some builders of buildx keep their result unless told, and the older builders do not know the flag.
	if _, err := e.text(ctx, "build", "--load", "--help"); err == nil {
		args = append(args, "--load")
	}
	if s.Target != "" {
		args = append(args, "--target="+s.Target)
	}
	// Podman's cache keeps an ENV that was set from another value of an ARG. Without it, only a fixed time keeps the ID.
	if e.isPodman && len(s.Args) > 0 {
		args = append(args, "--layers=false", "--timestamp=0")
	}
	for _, key := range slices.Sorted(maps.Keys(s.Args)) {
		args = append(args, "--build-arg="+key+"="+s.Args[key])
	}
	var printed bytes.Buffer
	command := e.command(append(args, cmp.Or(s.Context, filepath.Dir(s.Dockerfile)))...)
	command.Output = io.MultiWriter(&printed, e.output)
	err := proc.Run(ctx, command)
	e.tagStages(ctx, printed.String(), tag)
	return err
}

// tagStages names the images that a build without BuildKit leaves of its earlier stages, or of its steps up to a
// failure, so that they stay as its cache and go with it. Of the IDs that it printed, they are those without another's name.
func (e engine) tagStages(ctx context.Context, printed, tag string) {
	const mark = "--> "
	if !strings.Contains(printed, mark) {
		return
	}
	untagged, _ := e.text(ctx, "images", "--quiet", "--filter=dangling=true")
	ours, _ := e.text(ctx, "images", "--quiet", buildRepository)
	result, _ := e.id(ctx, tag)
	for i, id := range slices.Compact(slices.Sorted(strings.FieldsSeq(untagged + " " + ours))) {
		if strings.Contains(printed, fmt.Sprintf("%s%.11s", mark, id)) && !strings.Contains(result, id) {
			_, _ = e.text(ctx, "tag", id, fmt.Sprintf("%s-%d", tag, i))
		}
	}
}

// removeEarlier leaves an image that is in use, for the next build to try again.
func (e engine) removeEarlier(ctx context.Context, family, current string) {
	listed, _ := e.text(ctx, "images", "--format={{.Repository}}:{{.Tag}}", buildRepository)
	earlier := slices.DeleteFunc(strings.Fields(listed), func(tag string) bool {
		return !strings.HasPrefix(tag, family) || strings.HasPrefix(tag, current)
	})
	if len(earlier) > 0 {
		_, _ = e.text(ctx, append([]string{"rmi"}, earlier...)...)
	}
}
