package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/kubetest/internal/cli/settings"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/legacy"
)

const (
	configFile = "kubetest.yaml"
	noConfig   = "none"
)

// fileFlags choose a configuration file and one of its profiles.
type fileFlags struct {
	config, profile string
	path            string     // of the file, if one was read
	steps           []job.Step // its own or its profile's
	axes            []string   // the values of --matrix that it gives
}

func (f *fileFlags) define(s *pflag.FlagSet) {
	s.StringVar(&f.config, "config", "", "read flags from this `file`, or none (default: ./"+configFile+", if it exists)")
	s.StringVar(&f.profile, "profile", "", "use the file's profile of this `name`")
}

// fileKeys returns fresh copies of the flags that a file may set.
func fileKeys() (keys []*pflag.Flag) {
	newRunFlags().set.VisitAll(func(flag *pflag.Flag) {
		if !legacy.IsAlias(flag) && !slices.Contains([]string{"config", "profile", "version", "all"}, flag.Name) {
			keys = append(keys, flag)
		}
	})
	return keys
}

// fill gives the flags that were not typed their values: from the environment, else the profile, else the rest of the file.
func (a App) fill(f *runFlags, p *problems) {
	f.typed, f.typedOptions, f.typedEnv = map[string]bool{}, slices.Clone(f.options), slices.Clone(f.env)
	f.set.Visit(func(flag *pflag.Flag) { f.typed[flag.Name] = f.says(flag.Name) })
	overruled, faults := f.overruled(), problems{}

	layers := [][]settings.Setting{settings.Environment(fileKeys(), a.getenv)}
	if file := a.readFile(&f.file, &faults); file != nil {
		fromFile, err := file.Layers(cmp.Or(f.file.profile, a.getenv("KUBETEST_PROFILE")))
		faults.add(err)
		for _, layer := range fromFile {
			layers = append(layers, a.anchored(layer, filepath.Dir(f.file.path)))
			if i := slices.IndexFunc(layer, func(s settings.Setting) bool { return s.Flag == "matrix" }); i >= 0 {
				f.file.axes = append(f.file.axes, layer[i].Values...)
			}
		}
	}
	for _, layer := range slices.Backward(layers) {
		if i := slices.IndexFunc(layer, func(s settings.Setting) bool { return s.Flag == settings.StepsKey }); i >= 0 {
			f.file.steps = layer[i].Steps
		}
	}
	for _, layer := range layers {
		for i, s := range layer {
			if s.Flag == "matrix" {
				layer[i].Values = slices.DeleteFunc(s.Values, func(axis string) bool { return f.outranks(axis, overruled) })
			}
		}
		faults.add(settings.Apply(f.set, slices.DeleteFunc(layer, overruled))...)
	}
	if !f.typed["down"] || f.up || f.typedTests() || !f.typed["cluster"] && !f.all {
		p.add(faults...)
		return
	}
	for _, fault := range faults { // the command says in full what to remove
		f.notices = append(f.notices, "--down goes ahead in spite of this: "+fault.Error())
	}
}

// readFile returns the configuration file, or nil if there is no valid one.
func (a App) readFile(f *fileFlags, p *problems) *settings.File {
	named := cmp.Or(f.config, a.getenv("KUBETEST_CONFIG"))
	if named == noConfig {
		if f.profile != "" {
			p.addf("--profile needs a file, and --config is %s", noConfig)
		}
		return nil
	}
	name := cmp.Or(named, configFile)
	content, err := os.Open(absolute(name))
	if errors.Is(err, fs.ErrNotExist) && named == "" {
		if profile := cmp.Or(f.profile, a.getenv("KUBETEST_PROFILE")); profile != "" {
			p.addf("--profile=%s: there is no %s here; name the file with --config", profile, configFile)
		}
		return nil
	}
	if err != nil {
		p.addf("--config: %w", err)
		return nil
	}
	defer content.Close()
	file, faults := settings.Parse(name, content, fileKeys())
	if p.add(faults...); len(faults) > 0 {
		return nil
	}
	f.path = absolute(name)
	return file
}

func (f *runFlags) typedPhases() bool { return f.typed["up"] || f.typed["test"] || f.typed["down"] }

func (f *runFlags) typedCommand() bool { return f.typed["test-cmd"] || len(f.command) > 0 }

func (f *runFlags) typedTests() bool {
	return f.typed["test"] || f.typedCommand() || slices.ContainsFunc(testFlags(), func(name string) bool { return f.typed[name] })
}

// overruled returns a test for the settings that belong to another job than the typed one:
// "kubetest --down" must not create or test a cluster because a file describes a whole run.
func (f *runFlags) overruled() func(settings.Setting) bool {
	typed, phases, tests, command := f.typed, f.typedPhases(), f.typedTests(), f.typedCommand()
	forCommand := []string{"test-cmd", "test-cmd-args", "test-cmd-name"}
	forTests := slices.Concat(testFlags(), forCommand, []string{"pre-test-cmd", "node-tests", "node-args", "node-test-args", "skew", "upgrade_args"})
	return func(s settings.Setting) bool {
		switch {
		case s.Flag == "up" || s.Flag == "down":
			return phases
		case s.Flag == "test":
			return phases || tests && slices.Equal(s.Values, []string{"false"})
		case f.all:
			return !slices.Contains([]string{"dump", "dump-timeout", "down-timeout", "verbose", "output"}, s.Flag)
		case s.Flag == "build" || s.Flag == "stage":
			return phases && !typed["up"]
		case s.Flag == "publish": // it would call a version good that nothing tested
			return phases && !tests
		case s.Flag == "check-leaked-resources":
			return phases && (!typed["up"] || !typed["down"])
		case !slices.Contains(forTests, s.Flag):
			return false
		case phases && !tests:
			return true
		case slices.Contains(forCommand, s.Flag):
			return typed["suite"] && !typed["test-cmd"] || len(f.command) > 0 || command && s.Flag == "test-cmd-args"
		default:
			return command && !typed["suite"] && !slices.Contains([]string{"repeat", "until-it-fails", "pre-test-cmd", "fresh", "upgrade"}, s.Flag)
		}
	}
}

// anchored returns the settings with their relative paths made relative to dir.
func (a App) anchored(layer []settings.Setting, dir string) []settings.Setting {
	layer = slices.Clone(layer)
	for i, s := range layer {
		layer[i].Values, layer[i].Steps = slices.Clone(s.Values), slices.Clone(s.Steps)
		for j, step := range s.Steps {
			layer[i].Steps[j].Dir = expandHome(under(dir, cmp.Or(step.Dir, ".")))
		}
		for j, value := range s.Values {
			layer[i].Values[j] = a.anchoredValue(s.Flag, value, dir)
		}
	}
	return layer
}

func (a App) anchoredValue(flag, value, dir string) string {
	if key, path, _ := strings.Cut(value, "="); flag == "option" && a.isPathOption(key) || flag == "image" {
		return key + "=" + under(dir, path)
	} else if isPath(flag, value, dir) {
		return under(dir, value)
	}
	return value
}

func under(dir, path string) string {
	if path == "" || filepath.IsAbs(path) || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "$") {
		return path
	}
	return filepath.Join(dir, path)
}

func (a App) isPathOption(key string) bool {
	for _, option := range a.allOptions() {
		if option.Key == key && option.Path {
			return true
		}
	}
	return false
}

// isPath reports whether a flag's value names a file, which for some flags depends on the value.
func isPath(flag, value, dir string) bool {
	dotted := value == "." || value == ".." || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../")
	switch flag {
	case "dump", "kubeconfig", "specs-file", "timings", "rerun-failed", "owners",
		"dump-pre-test-logs", "gcp-service-account", "kind-config-path", "kind-kubeconfig-path":
		return true
	case "apply":
		return !strings.Contains(value, "://")
	case "test-cmd":
		return strings.Contains(value, "/")
	case "suite":
		_, err := os.Stat(filepath.Join(dir, strings.TrimSuffix(value, "...")))
		return dotted || err == nil && !slices.Contains([]string{"", "builtin", "kubernetes", "node"}, value)
	default:
		return flag == "extract" && dotted
	}
}
