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

	"github.com/kubetest/kubetest/kubetest/internal/cli/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/cli/settings"
)

const (
	configFile = "kubetest.yaml"
	noConfig   = "none"
)

// fileFlags choose a configuration file and one of its profiles.
type fileFlags struct {
	config, profile string
	read            bool // a file was read
}

func (f *fileFlags) define(s *pflag.FlagSet) {
	s.StringVar(&f.config, "config", "", "read flags from this `file`, or none (default: ./"+configFile+", if it exists)")
	s.StringVar(&f.profile, "profile", "", "use the file's profile of this `name`")
}

// fileKeys returns fresh copies of the flags that a file may set.
func fileKeys() (set *pflag.FlagSet, keys []*pflag.Flag) {
	set = pflag.NewFlagSet("", pflag.ContinueOnError)
	new(runFlags).define(set)
	set.VisitAll(func(flag *pflag.Flag) {
		if !legacy.IsAlias(flag) && !slices.Contains([]string{"config", "profile", "version"}, flag.Name) {
			keys = append(keys, flag)
		}
	})
	return set, keys
}

// fill gives the flags that were not typed their values: from the environment, else the profile, else the rest of the file.
func (a App) fill(set *pflag.FlagSet, f *fileFlags, p *problems) {
	all, keys := fileKeys()
	overruled := overruledBy(set, all)
	layers := [][]settings.Setting{settings.Environment(keys, a.getenv)}
	if file, dir := a.readFile(f, p); file != nil {
		fromFile, err := file.Layers(cmp.Or(f.profile, a.getenv("KUBETEST_PROFILE")))
		p.add(err)
		for _, layer := range fromFile {
			layers = append(layers, a.anchored(layer, dir))
		}
	}
	for _, layer := range layers {
		p.add(settings.Apply(set, slices.DeleteFunc(layer, overruled))...)
	}
}

// readFile returns the configuration file and its directory, or nil if there is no valid one.
func (a App) readFile(f *fileFlags, p *problems) (_ *settings.File, dir string) {
	named := cmp.Or(f.config, a.getenv("KUBETEST_CONFIG"))
	if named == noConfig {
		if f.profile != "" {
			p.addf("--profile needs a file, and --config is %s", noConfig)
		}
		return nil, ""
	}
	name := cmp.Or(named, configFile)
	content, err := os.Open(absolute(name))
	if errors.Is(err, fs.ErrNotExist) && named == "" {
		if profile := cmp.Or(f.profile, a.getenv("KUBETEST_PROFILE")); profile != "" {
			p.addf("--profile=%s: there is no %s here; name the file with --config", profile, configFile)
		}
		return nil, ""
	}
	if err != nil {
		p.addf("--config: %w", err)
		return nil, ""
	}
	defer content.Close()
	_, keys := fileKeys()
	file, faults := settings.Parse(name, content, keys)
	if p.add(faults...); len(faults) > 0 {
		return nil, ""
	}
	f.read = true
	return file, filepath.Dir(absolute(name))
}

// overruledBy returns a test for the settings that belong to another job than the typed one:
// "kubetest --down" must not create or test a cluster because a file describes a whole run.
func overruledBy(typed, all *pflag.FlagSet) func(settings.Setting) bool {
	given := func(name string) bool {
		flag := typed.Lookup(name)
		return flag != nil && flag.Changed && flag.Value.String() != "false"
	}
	phases := given("up") || given("test") || given("down")
	forCommand := []string{"test-cmd", "test-cmd-args", "test-cmd-name"}
	return func(s settings.Setting) bool {
		heading := strings.Join(all.Lookup(s.Flag).Annotations[groupAnnotation], "")
		aboutTests := (heading == testsHeading || heading == spreadingHeading) && s.Flag != "clusters" ||
			slices.Contains([]string{"test-cmd-name", "pre-test-cmd", "node-tests", "node-args", "node-test-args", "skew", "upgrade_args"}, s.Flag)
		switch {
		case slices.Contains([]string{"up", "test", "down"}, s.Flag):
			return phases
		case s.Flag == "build" || s.Flag == "stage":
			return phases && !given("up")
		case s.Flag == "publish": // it would call a version good that nothing tested
			return phases && !given("test") && !given("test-cmd")
		case s.Flag == "check-leaked-resources":
			return phases && (!given("up") || !given("down"))
		case phases && !given("test") && !given("test-cmd") && aboutTests:
			return true
		case slices.Contains(forCommand, s.Flag):
			return given("suite") && !given("test-cmd") || given("test-cmd") && s.Flag == "test-cmd-args"
		default:
			return aboutTests && given("test-cmd") && !given("suite") && !slices.Contains([]string{"repeat", "until-it-fails", "pre-test-cmd"}, s.Flag)
		}
	}
}

// anchored returns the settings with their relative paths made relative to dir.
func (a App) anchored(layer []settings.Setting, dir string) []settings.Setting {
	join := func(path string) string {
		if path == "" || filepath.IsAbs(path) || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "$") {
			return path
		}
		return filepath.Join(dir, path)
	}
	layer = slices.Clone(layer)
	for i, s := range layer {
		layer[i].Values = slices.Clone(s.Values)
		for j, value := range s.Values {
			if key, path, _ := strings.Cut(value, "="); s.Flag == settings.OptionFlag && a.isPathOption(key) {
				layer[i].Values[j] = key + "=" + join(path)
			} else if isPath(s.Flag, value, dir) {
				layer[i].Values[j] = join(value)
			}
		}
	}
	return layer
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
	case "test-cmd":
		return strings.Contains(value, "/")
	case "suite":
		_, err := os.Stat(filepath.Join(dir, value))
		return dotted || err == nil && value != "builtin" && value != "kubernetes"
	default:
		return flag == "extract" && dotted
	}
}
