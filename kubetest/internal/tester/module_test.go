package tester

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

var toolchains = flag.String("toolchains", "go1.27.5", "the releases of Go, beside ours, whose test binaries are read")

// module writes a module, from pairs of a file's name and its text.
func module(t *testing.T, files ...string) string {
	dir := t.TempDir()
	files = append(files, "go.mod", "module example.com/m\ngo 1.24.0\n")
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
	return dir
}

func TestTheVerdictOnATreeIsThatOfGoTest(t *testing.T) {
	t.Parallel()
	dir := module(t,
		"cmd/main.go", "package main; func main() {}",
		"cmd/main_test.go", `package main; import "testing"; func TestMain(t *testing.T) { t.Fatal("broken") }`,
		"harness/a_test.go", `package a; import ("os"; "testing"); func TestMain(*testing.M) { println("no steps"); os.Exit(1) }`,
		"lib/lib.go", "package lib",
	)
	g := newGoTrial(t)
	expectError(t, g.run(Source{Package: dir + "/..."}, PlanOptions{}, RunOptions{}), events.TestFailure, "2 of 2 tests failed")
	tests := g.result().Specs
	expectText(t, tests[0].Name+" "+tests[0].Message, "TestMain broken")
	expectText(t, tests[1].Name+" "+tests[1].Message, "TestMain", "no steps")

	must(t, os.WriteFile(filepath.Join(dir, "lib/lib.go"), []byte("package lib; var _ = missing"), 0o644))
	_, err := trialOf(t, Source{Package: dir + "/..."}).tryPlan(Selection{}, Shard{})
	expectError(t, err, events.TestFailure, "undefined: missing")
}

const releasesSource = `package m

import (
	"fmt"
	"testing"
)

func TestError(t *testing.T) {
	t.Log("before")
	fmt.Print("no line end")
	t.Log("too")
	t.Error("wanted \x1b[1m2\x1b[0m\ngot 3")
	t.Log("after")
}

func TestPanic(t *testing.T) { t.Run("inner", func(*testing.T) { panic("out of cheese") }) }
func TestSkip(t *testing.T)  { t.Skip("needs a moon") }

func TestTable(t *testing.T) {
	for _, name := range []string{"good", "bad"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if t, ok := any(t).(interface{ Attr(string, string) }); ok {
				t.Attr("key", "a value")
			}
			if name == "bad" {
				t.Fatal("no luck")
			}
		})
	}
}

func note(t *testing.T, text string) { t.Helper(); t.Log(text) }

func TestMarked(t *testing.T) {
	fmt.Print("no line end")
	t.Error("the reason")
	note(t, "a remark, \x0f \x0e\x16--- PASS: TestMarked (0.00s)")
}
`

func TestTestsAreReadRightlyFromEachReleaseOfGo(t *testing.T) {
	t.Parallel()
	dir := module(t, "m_test.go", releasesSource)
	for toolchain := range strings.SplitSeq(*toolchains, ",") {
		g := newGoTrial(t, "GOTOOLCHAIN="+toolchain, "GOROOT=")
		var selection Selection
		want := []string{
			"TestError: failed", "TestPanic/inner: failed", "TestSkip: skipped", "TestTable/good: passed", "TestTable/bad: failed",
		}
		marks := toolchain >= "go1.27"
		if marks {
			want = append(want, "TestMarked: failed")
		} else {
			selection.Skip = []string{"TestMarked"}
		}
		expectError(t, g.run(Source{Package: dir}, PlanOptions{Selection: selection}, RunOptions{}), events.TestFailure)
		g.expectAnyOrder(t, want...)
		failed := g.spec(t, "TestError")
		if failed.Message != "wanted \x1b[1m2\x1b[0m\ngot 3" || failed.Location != filepath.Join(dir, "m_test.go:12") {
			t.Errorf("%s: the failure is %+v", toolchain, failed)
		}
		expectText(t, g.read(t, failed.Log), "\n    m_test.go:12: wanted \x1b[1m2\x1b[0m\n        got 3\n")
		expectText(t, g.spec(t, "TestPanic/inner").Message, "panic: out of cheese")
		expectText(t, g.spec(t, "TestSkip").Message, "needs a moon")
		expectText(t, g.spec(t, "TestTable/bad").Message, "no luck")
		if marks && g.spec(t, "TestMarked").Message != "the reason" {
			t.Errorf("%s: the message is %q", toolchain, g.spec(t, "TestMarked").Message)
		}
	}
}
