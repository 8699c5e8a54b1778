package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

func parseText(text string) (*File, error) {
	return new(Document).ParseFile("f", "", strings.NewReader(text))
}

const sample = `version: 1
up: yes
profiles:
  a: &a
    extract: 1.30
    focus:
      - 'a "b", $HOME \[é\]|c: #d'
      - |
        \[e\]
  b:
    <<: *a
    extract: '007'
    option: {k: 010}
`

func TestValuesArriveAsTypedHoweverTheFileWasSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), utf16, sample + "---\n"} {
		file, err := parseText(text)
		if err != nil {
			t.Fatal(err)
		}
		layers, _ := file.Layers("b")
		d, err := Apply(layers...)
		got := d.Spell(func(Entry) bool { return true })
		want := []string{"--up", "--option=k=010", "--extract=007", `--focus=a "b", $HOME \[é\]|c: #d`, `--focus=\[e\]`}
		if err != nil || !slices.Equal(got, want) || d.Extract.Origin != "f:12" || file.profiles["a"].Extract.Value[0] != "1.30" {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func faults() map[string]string {
	bomb := "profiles:\n  p0: &p0 {up: true}\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("  p%d: &p%[1]d {<<: [*p%d, *p%[2]d]}\n", i, i-1)
	}
	return map[string]string{
		"up: true\ntimeuot: 1m":                     `f:2: unknown key "timeuot"; did you mean "timeout"?`,
		"profiles:\n  ci:\n    options: {}":         `f:3: unknown key "options"; did you mean "option"?`,
		"steps:\n- run: a\n  clenup: b":             `f:3: unknown key "clenup" in a step; did you mean "cleanup"?`,
		"steps:\n- tset: a":                         `f:2: unknown key "tset" in a step; did you mean "test"?`,
		"steps:\n- name: a":                         "f:2: a step needs one of the keys apply, helm, helm-test, run, suite, test, upgrade",
		"steps:\n- run: a\n  test: b":               "f:2: one step has both run and test",
		"steps:\n- test: a\n  cleanup: b":           "f:3: a step with test takes no cleanup",
		"steps:\n- test: []":                        "f:2: test is empty",
		"steps:\n- test:":                           "f:2: test has no value",
		"steps:\n- ./smoke.sh":                      `f:2: want lines of the form "key: value"`,
		"steps:\n- test: a\n  timeout: 5":           "f:3: timeout: time: missing unit",
		"steps:\n- test: a\n  env: {KUBECONFIG: k}": "f:3: env: KUBECONFIG always",
		"steps: {test: a}":                          "steps is a list",
		"--up: true":                                `did you mean "up"?`,
		"up: true\nup: false":                       "f:2: \"up\" is already set on line 1",
		"version: 2\nnovelty: 1":                    "reads 1",
		"focus: [Slow]":                             `'\[Slow\]'`,
		`focus: "\[Slow\]"`:                         "single quotes",
		"label-filter: !Slow && Fast":               "single quotes",
		"label-filter: !Slow":                       "as a tag",
		"upgrade: [a, b]":                           "takes one value",
		"extract:":                                  "has no value",
		"up: true\nextract:\u00a0a\nb: c":           "line 2 has a no-break space",
		"- up":                                      "key: value",
		"profiles:\n\tci: {}":                       "not tabs",
		"up: true\n---\nup: false":                  "f:3: a second document",
		"&self {<<: *self}":                         "key: value",
		bomb:                                        "over 100000 values",
	}
}

func TestAFaultIsRefusedWithItsLineAndRemedy(t *testing.T) {
	all := faults()
	all[strings.Repeat("#", largestFile+1)] = "over 1 MiB"
	for text, want := range all {
		if _, err := parseText(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestAMappingWhoseEntriesAreCommentedOutIsEmpty(t *testing.T) {
	for _, key := range []string{"images", "env", "option", "matrix"} {
		if _, err := parseText(key + ":\n  # a: b\nup: true\n"); err != nil {
			t.Error(err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	for text := range faults() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parseText(text)
		if err != nil {
			var problems usage.Problems
			problems.Add(err)
			if slices.ContainsFunc(problems, func(one error) bool { return !strings.HasPrefix(one.Error(), "f:") }) {
				t.Fatalf("an error does not name the file: %v", err)
			}
			return
		}
		for _, profile := range append(file.Profiles(), "") {
			layers, err := file.Layers(profile)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := Apply(layers...); err != nil && !strings.Contains(err.Error(), "f:") {
				t.Fatalf("the error does not name the file: %v", err)
			}
		}
	})
}
