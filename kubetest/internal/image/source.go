// Package image turns the sources of a job's images into archives that a deployer can load, and pushes them to a registry.
package image

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// Source says what an image is made from. In YAML it is a mapping of these keys, or the short form SOURCE or PACKAGE:PATH.
type Source struct {
	// Name is how manifests refer to the image, such as controller:latest.
	Name string `yaml:"-"`
	// Short is the short form's path: a Go main package, an archive, or a Dockerfile or its directory, whichever is found there.
	Short string `yaml:"-"`

	Go    string            `yaml:"go,omitempty" help:"a Go main package, or one .go file"`
	Path  string            `yaml:"path,omitempty" help:"with go: the program's path in the image"`
	Base  string            `yaml:"base,omitempty" help:"with go: a registry's image to put the program on"`
	Files map[string]string `yaml:"files,omitempty" help:"with go: files or directories, and their paths in the image"`

	Dockerfile string            `yaml:"dockerfile,omitempty" help:"a Dockerfile, or its directory"`
	Context    string            `yaml:"context,omitempty" help:"with dockerfile: what COPY reads; by default the Dockerfile's directory"`
	Target     string            `yaml:"target,omitempty" help:"with dockerfile: the stage to build"`
	Args       map[string]string `yaml:"args,omitempty" help:"with dockerfile: build arguments"`

	Archive string `yaml:"archive,omitempty" help:"what docker save wrote, or an OCI layout"`
	Engine  string `yaml:"engine,omitempty" help:"an image that Docker or Podman holds"`
	Pull    string `yaml:"pull,omitempty" help:"an image of a registry"`

	Optional bool `yaml:"optional,omitempty" help:"the run may pass although no pod ran this image"`

	// importedFrom is the directory in which the import path of a ko:// name was looked up.
	importedFrom string
}

// longForm is a Source without its YAML methods.
type longForm Source

// Parse reads and validates one image of the job. The text is the short form, or the long one in braces.
func Parse(imageName, text string) (Source, error) {
	s := Source{Name: imageName}
	if !strings.HasPrefix(text, "{") {
		s.setShort(text)
	} else if err := yaml.Unmarshal([]byte(text), &s); err != nil {
		return s, usage.Errorf("image %s: %w", imageName, err)
	}
	return s, s.Validate()
}

func (s *Source) setShort(text string) {
	s.Short = text
	if i := strings.LastIndex(text, ":/"); i >= 0 && !strings.Contains(text, "://") {
		s.Short, s.Path = text[:i], text[i+1:]
	}
}

// String returns the text that Parse reads.
func (s Source) String() string {
	if s.Short != "" {
		return strings.TrimSuffix(s.Short+":"+s.Path, ":")
	}
	var node yaml.Node
	_ = node.Encode(longForm(s)) // it holds only text
	node.Style = yaml.FlowStyle
	text, _ := yaml.Marshal(&node)
	return strings.TrimSpace(string(text))
}

// UnmarshalYAML reads either form, and leaves Name as it is.
func (s *Source) UnmarshalYAML(node *yaml.Node) error {
	*s = Source{Name: s.Name}
	if node.Kind == yaml.ScalarNode {
		s.setShort(node.Value)
		return nil
	}
	var given map[string]yaml.Node
	if err := node.Decode(&given); err != nil {
		return fmt.Errorf("line %d: want an image's source, such as ./cmd:/manager or {dockerfile: build/Dockerfile}", node.Line)
	}
	var known []string
	for field := range reflect.TypeFor[Source]().Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "-" && field.IsExported() {
			known = append(known, key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(known, key) {
			hint := cmp.Or(suggest.Hint(key, known), "; its keys are "+strings.Join(known, ", "))
			return fmt.Errorf("line %d: an image has no key %q%s", given[key].Line, key, hint)
		}
	}
	return node.Decode((*longForm)(s))
}

// MarshalYAML keeps the form that the source was given in.
func (s Source) MarshalYAML() (any, error) {
	if s.Short != "" {
		return s.String(), nil
	}
	return longForm(s), nil
}

// MapPaths returns the source with each path on this machine changed.
func (s Source) MapPaths(change func(string) string) Source {
	for _, field := range []*string{&s.Short, &s.Go, &s.Dockerfile, &s.Context, &s.Archive} {
		if *field != "" {
			*field = change(*field)
		}
	}
	if files := s.Files; files != nil {
		s.Files = map[string]string{}
		for from, to := range files {
			s.Files[change(from)] = to
		}
	}
	return s
}

// Origin is the path or the image that the source starts from, for messages.
func (s Source) Origin() string { return cmp.Or(s.origins()...) }

func (s Source) origins() []string {
	all := []string{s.Short, s.Go, cmp.Or(s.Dockerfile, s.Context), s.Archive, s.Engine, s.Pull}
	return slices.DeleteFunc(all, func(origin string) bool { return origin == "" })
}

// Validate refuses a source that makes no sense. It does no I/O.
func (s Source) Validate() error {
	if _, err := name.NewTag(LocalName(s.Name, "")); err != nil {
		return usage.Errorf("image %q: want a name with an optional tag, such as controller:latest: %w", s.Name, err)
	}
	if err := cmp.Or(s.validateKeys(), s.validateValues()); err != nil {
		return usage.Errorf("image %s: %w", s.Name, err)
	}
	return nil
}

func (s Source) validateKeys() error {
	switch origins := len(s.origins()); {
	case origins == 0:
		return errors.New("it has no source; give a Go main package such as ./cmd:/manager, an archive, or a Dockerfile")
	case origins > 1:
		return errors.New("it has several sources; keep one of go, dockerfile, archive, engine and pull")
	case s.Go == "" && (s.Base != "" || len(s.Files) > 0 || s.Path != "" && s.Short == ""):
		return errors.New("path, base and files are for a Go program, which the key go names")
	case s.Dockerfile == "" && s.Context == "" && (s.Target != "" || len(s.Args) > 0):
		return errors.New("target and args are for a Dockerfile; a Go program's place in the image is its path")
	}
	return nil
}

func (s Source) validateValues() error {
	if strings.Contains(s.Short, "://") {
		return fmt.Errorf("the source %q must be on this machine; for an image of a registry, write {pull: NAME}", s.Short)
	}
	if s.Path != "" && (!path.IsAbs(s.Path) || strings.HasSuffix(s.Path, "/") || path.Clean(s.Path) == "/") {
		return fmt.Errorf("%q is not the program's path in the image, such as /manager", s.Path)
	}
	for from, to := range s.Files {
		if from == "" || !path.IsAbs(to) {
			return fmt.Errorf("files has %q: %q; "+
				"want a path here and an absolute one in the image, as in ./templates: /templates", from, to)
		}
	}
	for key := range s.Args {
		if key == "" || strings.Contains(key, "=") {
			return fmt.Errorf("%q is not the name of a build argument; write args as {NAME: VALUE}", key)
		}
	}
	if strings.HasPrefix(s.Engine, "-") {
		return fmt.Errorf("%q is not the name of an image", s.Engine)
	}
	if remote := cmp.Or(s.Base, s.Pull); remote != "" {
		if _, err := name.ParseReference(remote); err != nil {
			return fmt.Errorf("want an image of a registry, such as alpine:3.22: %w", err)
		}
	}
	return nil
}
