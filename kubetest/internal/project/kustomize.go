package project

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// kustomization is the part of one that says which images run and which add-ons are needed.
type kustomization struct {
	Resources, Bases, Components []string
	Patches                      []struct{ Path string }
	StrategicPatches             []string `yaml:"patchesStrategicMerge"`
	Images                       []struct {
		Name    string
		NewName string `yaml:"newName"`
		NewTag  string `yaml:"newTag"`
	}
}

func (k kustomization) parts() []string {
	parts := slices.Concat(k.Resources, k.Bases, k.Components, k.StrategicPatches)
	for _, patch := range k.Patches {
		parts = append(parts, patch.Path)
	}
	// The others are addresses and patches written in place.
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" || strings.ContainsAny(part, ":?\n") })
}

// kustomizationIn returns the file that makes a directory one, or "".
func (t *tree) kustomizationIn(dir string) string {
	for _, name := range []string{"kustomization.yaml", "kustomization.yml", "Kustomization"} {
		if file := path.Join(dir, name); t.has(file) {
			return file
		}
	}
	return ""
}

func (t *tree) inKustomization(file string) bool {
	return file != "." && (t.kustomizationIn(path.Dir(file)) != "" || t.inKustomization(path.Dir(file)))
}

// topKustomizations returns the directories of those that are part of no other, or are called default.
func (t *tree) topKustomizations() (dirs []string) {
	included := map[string]bool{}
	for _, file := range t.files {
		dir := path.Dir(file)
		if !strings.HasPrefix(strings.ToLower(path.Base(file)), "kustomization") || t.kustomizationIn(dir) != file {
			continue
		}
		dirs = append(dirs, dir)
		for _, part := range decode[kustomization](t, file).parts() {
			included[path.Join(dir, part)] = true
		}
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return included[dir] && path.Base(dir) != "default" })
}

func (t *tree) readKustomization(dir string) installation {
	way, seen := installation{dir: dir}, map[string]bool{}
	var read func(dir string, first int)
	read = func(dir string, first int) {
		k := decode[kustomization](t, t.kustomizationIn(dir))
		for _, named := range k.parts() {
			switch part := path.Join(dir, named); {
			case seen[part]:
			case t.kustomizationIn(part) != "" && slices.Contains(k.Components, named):
				seen[part] = true
				read(part, first) // a component changes what came before it
			case t.kustomizationIn(part) != "":
				seen[part] = true
				read(part, len(way.containers))
			case t.has(part):
				way.readManifests(t.text(part))
			default:
				way.missing = append(way.missing, part)
			}
		}
		for _, change := range k.Images {
			for i, c := range way.containers[first:] {
				if name, tag := splitTag(c.Image); name == change.Name {
					way.containers[first+i].Image = strings.TrimSuffix(cmp.Or(change.NewName, name)+":"+cmp.Or(change.NewTag, tag), ":")
				}
			}
		}
	}
	read(dir, 0)
	return way
}

func splitTag(image string) (name, tag string) {
	if at := strings.LastIndexByte(image, ':'); at > strings.LastIndexByte(image, '/') {
		return image[:at], image[at+1:]
	}
	return image, ""
}
