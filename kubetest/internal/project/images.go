package project

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/image"
)

// builtImage is an entry of the key images.
type builtImage struct {
	name string
	source
}

// source is something of the project that can become an image: a Go program, a Dockerfile, or a Dockerfile that only holds a program.
type source struct {
	// names are what the image may be called, the most telling first.
	names               []string
	program, target     string
	dockerfile, context string
}

func isKo(name string) bool { return strings.HasPrefix(name, image.KoPrefix) }

// chooseImages pairs the images that the manifests name with what the project can build.
func (p *Proposal) chooseImages(t *tree) (images []builtImage) {
	sources := t.sources()
	var others []string
	for _, c := range p.install.containers {
		known := slices.ContainsFunc(images, func(built builtImage) bool { return built.name == c.Image })
		if known || isKo(c.Image) || slices.Contains(others, c.Image) {
			continue
		}
		found, ok := t.sourceOf(c.Image, sources)
		if !ok {
			others = append(others, c.Image)
			continue
		}
		if found.program != "" && len(c.Command) > 0 && path.Base(c.Command[0]) != "sh" {
			found.target = c.Command[0]
		}
		if !path.IsAbs(found.target) { // it is looked for on the PATH
			found.target = path.Join("/usr/local/bin", found.target)
		}
		images = append(images, builtImage{c.Image, found})
	}
	if len(images) == 0 && !p.install.usesKo() && len(sources) > 0 {
		p.doubtf("It could not tell which image is built from %s, so none is built. Add it under images, by the name that your pods use.",
			local(cmp.Or(sources[0].dockerfile, sources[0].program)))
	}
	if len(others) > 0 {
		p.doubtf("It takes these images to be others', and pulls them: %s.", abridge(others))
	}
	return images
}

// sourceOf finds an image's source by its name: api, or shop-api in the project shop, or else shop or controller for the main one.
func (t *tree) sourceOf(name string, sources []source) (_ source, found bool) {
	repository, _ := splitTag(name)
	short := squeezed(path.Base(repository))
	project := squeezed(t.name)
	if len(sources) == 0 || strings.ContainsAny(name, "@{$") {
		return source{}, false
	}
	for _, s := range sources {
		if slices.ContainsFunc(s.names, func(own string) bool { return short == squeezed(own) || short == project+squeezed(own) }) {
			return s, true
		}
	}
	return sources[0], short == project || short == "controller" || len(sources) == 1 && alike(short, project)
}

// sources returns the project's Dockerfiles, and then the Go programs that none of them holds.
func (t *tree) sources() (sources []source) {
	for _, file := range t.files {
		if m := dockerfileName.FindStringSubmatch(path.Base(file)); m != nil && !strings.HasSuffix(file, ".dockerignore") {
			s := t.readDockerfile(file)
			s.names = append(s.names, cmp.Or(m[1], m[2], path.Base(path.Dir(file))))
			sources = append(sources, s)
		}
	}
	for _, program := range t.programs() {
		if !slices.ContainsFunc(sources, func(s source) bool { return s.program == program }) {
			name := t.programName(program)
			sources = append(sources, source{names: []string{name}, program: program, target: name})
		}
	}
	return sources
}
