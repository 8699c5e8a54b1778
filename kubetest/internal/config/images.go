package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/kubetest/internal/image"
)

// Images hold one source for each name.
type Images []Image

// Image is an image of the job.
type Image struct {
	Source image.Source
	At     Place
}

func (all *Images) add(text string, at Place) error {
	name, from, _ := strings.Cut(text, "=")
	source, err := image.Parse(name, from)
	all.place(source, at)
	return err
}

func (all *Images) place(source image.Source, at Place) {
	*all = append(*all, Image{source.MapPaths(func(path string) string { return Under(at.Dir, path) }), at})
}

func (all Images) join(patch Images) Images {
	return joinByKey(all, patch, func(one Image) (string, Source) { return one.Source.Name, one.At.Source })
}

func (all Images) source(name string) Source {
	if i := slices.IndexFunc(all, func(one Image) bool { return one.Source.Name == name }); i >= 0 {
		return all[i].At.Source
	}
	return Default
}

func (all Images) words(spellPath func(string) string) (words []string) {
	for _, one := range all {
		words = append(words, one.Source.Name+"="+one.Source.MapPaths(spellPath).String())
	}
	return words
}

// images reads a mapping of names to sources, in their short or their long form.
func (p *parser) images(e Entry, to *Images, n *yaml.Node, at Place) {
	for _, one := range p.items(n) {
		name := one.key.Value
		if one.value.Kind != yaml.MappingNode {
			_ = e.add(name+"="+p.text(name, one.value), at) // Apply reports the fault
			continue
		}
		var source image.Source
		err := one.value.Decode(&source)
		if source.Name = name; err == nil {
			err = source.Validate()
		}
		if err != nil {
			p.fail(one.key, "%v", err)
		}
		to.place(source, at)
	}
}
