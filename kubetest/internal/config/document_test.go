package config

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

func typed(t *testing.T, args ...string) *Document {
	t.Helper()
	var problems usage.Problems
	d, flags := new(Document), pflag.NewFlagSet("", pflag.ContinueOnError)
	d.Define(flags, "")
	if d.Parse(flags, args, &problems); len(problems) > 0 {
		t.Fatalf("%q: %v", args, problems)
	}
	return d
}

func spelled(d *Document) []string { return d.Spell(func(Entry) bool { return true }) }

// A tag is text, so nothing else would notice a misspelt one.
func TestEveryDeclarationIsWellFormed(t *testing.T) {
	traits := []Trait{
		ImpliesTest, SuiteOnly, Filter, Shape, NewCluster, NoRerun, UndoneInRerun, once, shared, verbatim, noFlag, noKey, noVariable,
	}
	scopes := []Scope{"", forPhase, forUp, forUpAndDown, forTests, forSuites, forCommand, forRemoval}
	for _, e := range new(Document).Entries() {
		for _, word := range strings.Fields(e.Tag.Get("is")) {
			if !slices.Contains(traits, Trait(word)) {
				t.Errorf("%s has the unknown trait %q", e.Key, word)
			}
		}
		if !slices.Contains(scopes, e.scope()) ||
			!slices.Contains([]string{"", "always", "unless-url", "program", "package", "dotted"}, e.Tag.Get("path")) {
			t.Errorf("%s has an unknown scope or rule for paths", e.Key)
		}
		for _, text := range []string{e.Tag.Get("default"), e.Tag.Get("bare")} {
			if text != "" && e.add(text, Place{}) != nil {
				t.Errorf("%s cannot be %q", e.Key, text)
			}
		}
	}
}

func TestEverySettingIsTheSameByFlagVariableKeyAndRerunLine(t *testing.T) {
	for _, e := range new(Document).Entries() {
		if e.Is(noFlag) || e.Flag == "matrix" || e.Flag == "config" || e.Flag == "profile" {
			continue
		}
		samples := []string{"a=./b", "true", "2", "2s", "json"}
		value := samples[slices.IndexFunc(samples, func(text string) bool {
			other, _ := new(Document).entry(e.Flag)
			return other.add(text, Place{}) == nil
		})]
		d := typed(t, "--"+e.Flag+"="+value)
		want := spelled(d)
		ways := map[string]*Document{"rerun line": typed(t, want...)}
		if name := e.Variable(); name != "" {
			ways["variable"] = d.variables(func(asked string) string { return map[string]string{name: value}[asked] })
		}
		if !e.Is(noKey) {
			text, _ := yaml.Marshal(d)
			file, err := parseText(string(text))
			if err != nil {
				t.Fatal(err)
			}
			ways["key"] = file.common
		}
		for way, other := range ways {
			if got := spelled(other); len(want) != 1 || !slices.Equal(got, want) {
				t.Errorf("by its %s, %s is %q, not %q", way, e.Flag, got, want)
			}
		}
	}
}

func TestTheCommandLineDropsWhatBelongsToAnotherJob(t *testing.T) {
	const whole = "{up: true, down: true, nodes: 1, focus: a, repeat: 2, test-cmd: b, dump: c, build: quick, check-leaked-resources: true}"
	file, err := parseText(whole)
	if err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"--retries=0":        "up down nodes focus retries repeat dump test-cmd check-leaked-resources build",
		"--up":               "up nodes dump build",
		"--down":             "down nodes dump",
		"--down --all":       "down all dump",
		"--test":             "test nodes focus repeat dump test-cmd",
		"--up --down -- c":   "up down nodes repeat dump check-leaked-resources build",
		"--test --suite=./d": "test nodes suite focus repeat dump",
	} {
		d, err := Apply(file.common, typed(t, strings.Fields(line)...))
		var got []string
		for _, flag := range spelled(d) {
			name, _, _ := strings.Cut(flag[2:], "=")
			got = append(got, name)
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s leaves %q and %v, want %q", line, got, err, want)
		}
	}
}

func TestOnlyAValueThatCountsIsRefused(t *testing.T) {
	file, _ := parseText("nodes: many\nprofiles: {ci: {timeout: 5}}")
	if _, err := Apply(file.common, typed(t, "--nodes=1")); err != nil {
		t.Error(err)
	}
	if _, err := Apply(file.common, typed(t, "--up")); err == nil || err.Error() != "f:1: --nodes=many: want a whole number" {
		t.Errorf("got %v", err)
	}
}
