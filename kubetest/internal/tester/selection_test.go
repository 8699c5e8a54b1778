package tester

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kubetest/kubetest/artifacts/events"
)

func TestCheckListsEveryProblem(t *testing.T) {
	problems := Selection{Focus: []string{"fine", "[Conformance]", ""}, Skip: []string{`\p`}, LabelFilter: "a && (b"}.Check()
	if len(problems) != 3 {
		t.Fatalf("got %q", problems)
	}
	expectError(t, problems[0], events.Usage, `write --focus='\[Conformance\]'`)
	expectError(t, problems[1], events.Usage, "--skip=", "not a valid")
	expectError(t, problems[2], events.Usage, "--label-filter=", "Mismatched '('")
	if !errors.Is(problems[0], ErrMisread) || errors.Is(problems[1], ErrMisread) {
		t.Error("only a pattern with a corrected form is misread")
	}
}

func TestSplitArgs(t *testing.T) {
	got, rest, problems := SplitArgs(Selection{Focus: []string{"a"}, LabelFilter: "x||y"}, strings.Fields(
		`--ginkgo.focus=\[b\]=c -ginkgo.skip d --minStartupPods=8 --ginkgo.v --prefix p --ginkgo.label-filter=z`))
	want := Selection{Focus: []string{"a", `\[b\]=c`}, Skip: []string{"d"}, LabelFilter: "(x||y) && (z)"}
	if !reflect.DeepEqual(got, want) || !slices.Equal(rest, []string{"--minStartupPods=8", "--ginkgo.v", "--prefix", "p"}) ||
		problems != nil {
		t.Errorf("%+v, %q, %v", got, rest, problems)
	}
	for words, want := range map[string]string{
		`--ginkgo.skip=Network Partition`: `stray word "Partition"`,
		`--ginkgo.v true`:                 `stray word "true"`,
		`-- --ginkgo.v`:                   `stray word "--"`,
		`--ginkgo.focus`:                  "needs a value",
		`-ginkgo.dry-run`:                 "kubetest list",
		`--ginkgo.json-report=x`:          "result.json",
		`--ginkgo.parallel.total=2`:       "--ginkgo-parallel",
	} {
		_, _, problems := SplitArgs(Selection{}, strings.Fields(words))
		expectError(t, errors.Join(problems...), events.Usage, want)
	}
}

func TestSpecsFilesAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("é one\r\ntwo\r\n")
	path := filepath.Join(t.TempDir(), "specs")
	for _, text := range []string{"é one\ntwo", "\uFEFFé one\r\n \r\ntwo\r\n", "é one\rtwo\r", utf16} {
		must(t, os.WriteFile(path, []byte(text), 0o644))
		if got, err := ReadSpecsFile(path); err != nil || !slices.Equal(got, []string{"é one", "two"}) {
			t.Errorf("%q: %q, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{"\n\n": "names no test", "one\n\xe9": "line 2 is not UTF-8"} {
		must(t, os.WriteFile(path, []byte(text), 0o644))
		_, err := ReadSpecsFile(path)
		expectError(t, err, events.Usage, want)
	}
}

func TestShardSyntax(t *testing.T) {
	third := func(string) string { return "2" }
	for text, want := range map[string]Shard{"": {}, "2/7": {2, 7}, "auto/3": {3, 3}} {
		if got, err := ParseShard(text, third); got != want || err != nil {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"0/2", "3/2", "2", "1/0", "a/b", "1/2/3", "auto/2"} {
		_, err := ParseShard(text, third)
		expectError(t, err, events.Usage, "--shard=")
	}
	_, err := ParseShard("auto/2", func(string) string { return "" })
	expectError(t, err, events.Usage, "JOB_COMPLETION_INDEX")
}

func TestParseSuite(t *testing.T) {
	dir := t.TempDir()
	for value, want := range map[string]Source{
		"builtin": {}, "kubernetes": {Kubernetes: true}, fixture: {Binary: fixture}, dir: {Package: dir},
		"example.com/x/e2e": {Package: "example.com/x/e2e"},
		"node":              {Node: true}, dir + "/...": {Package: dir + "/..."}, "example.com/x/...": {Package: "example.com/x/..."},
	} {
		if got, err := ParseSuite(value); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", value, got, err)
		}
	}
	for value, want := range map[string]string{"kubernets": `"kubernetes"`, "./absent/...": "is not", "./absent.test": "is not",
		"plan.go": "its directory"} {
		_, err := ParseSuite(value)
		expectError(t, err, events.Usage, want)
	}
}

func TestDescribeShowsTheCommandLines(t *testing.T) {
	got := Describe(Source{Kubernetes: true, Args: []string{"--provider=gce"}}, Selection{Focus: []string{`\[a b\]`}}, 4)
	want := `ginkgo run --procs=4 --v --no-color --timeout=TIME_LEFT e2e.test -- --ginkgo.json-report=REPORT '--ginkgo.focus=\[a b\]' ` +
		`--kubeconfig=KUBECONFIG --report-dir=ARTIFACTS --disable-log-dump=true --provider=gce`
	if !slices.Equal(got, []string{want}) {
		t.Errorf("got %q", got)
	}
}
