package settings

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
)

func testFlags() (set *pflag.FlagSet, flags []*pflag.Flag) {
	set = pflag.NewFlagSet("", pflag.ContinueOnError)
	set.Bool("up", false, "")
	set.String("extract", "", "")
	set.String("label-filter", "", "")
	set.Duration("timeout", 0, "")
	set.StringArray("focus", nil, "")
	set.StringArray("option", nil, "")
	set.VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag) })
	return set, flags
}

func parse(text string) (*File, error) {
	_, flags := testFlags()
	file, problems := Parse("f", strings.NewReader(text), flags)
	return file, errors.Join(problems...)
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
	want := [][]Setting{
		{{Flag: "extract", Values: []string{"007"}, Origin: "f:12"}, {Flag: "option", Values: []string{"k=010"}, Origin: "f:13"}, {Flag: "focus", Values: []string{`a "b", $HOME \[é\]|c: #d`, `\[e\]`}, Origin: "f:6"}},
		{{Flag: "up", Values: []string{"true"}, Origin: "f:2"}},
	}
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), utf16, sample + "---\n"} {
		file, err := parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := file.Layers("b"); !reflect.DeepEqual(got, want) || file.profiles["a"][0].Values[0] != "1.30" {
			t.Errorf("got %v, want %v", got, want)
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
		"steps:\n- name: a":                         "f:2: a step needs one of the keys apply, run, suite, test, upgrade",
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
		"extract: [a, b]":                           "takes one value",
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
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	for text := range faults() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse(text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "f:") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		for _, profile := range append(file.Profiles(), "") {
			layers, err := file.Layers(profile)
			if err != nil {
				t.Fatal(err)
			}
			set, _ := testFlags()
			for _, layer := range layers {
				refused := len(Apply(set, layer)) > 0
				for _, s := range layer {
					if !refused && !set.Changed(s.Flag) {
						t.Fatalf("%v was neither applied nor refused", s)
					}
				}
			}
		}
	})
}
