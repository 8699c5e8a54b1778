package gobuild

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/signals/proc"
)

func TestABinaryIsLinkedAgainOnlyAfterAnEdit(t *testing.T) {
	project, kept := t.TempDir(), t.TempDir()
	compile := func(word string) os.FileInfo {
		for name, text := range map[string]string{"go.mod": "module example.com/m/v2\n",
			"m_test.go": `package m; import "testing"; func TestA(*testing.T) { println("` + word + `") }`} {
			if err := os.WriteFile(filepath.Join(project, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		build, err := Compile(t.Context(), Options{Pattern: project + "/...", Dir: t.TempDir(), CacheDir: kept})
		if err != nil {
			t.Fatal(err)
		}
		if output, err := exec.Command(build.Programs[0].Path).CombinedOutput(); err != nil || !strings.HasPrefix(string(output), word) {
			t.Fatalf("the binary says %q, %v; want %q", output, err, word)
		}
		info, _ := os.Stat(build.Programs[0].Path)
		return info
	}
	first := compile("old")
	if !os.SameFile(first, compile("old")) || os.SameFile(first, compile("new")) {
		t.Error("want the same file until the source changes")
	}
	for name, damage := range map[string]func(string) error{
		"cut": func(path string) error { return os.Truncate(path, first.Size()/2) },
		"zeroed": func(path string) error {
			return errors.Join(os.Truncate(path, first.Size()/8), os.Truncate(path, first.Size()))
		},
	} {
		entries, _ := filepath.Glob(filepath.Join(kept, "*"))
		if len(entries) != 1 || damage(entries[0]) != nil {
			t.Fatalf("the cache's entry could not be %s: %q", name, entries)
		}
		compile("new")
	}
	for limit, want := range []int{0, 1} {
		compile("new")
		cache(kept).trim(int64(limit) * maxCache)
		if left, _ := os.ReadDir(kept); len(left) != want {
			t.Errorf("the cache holds %v, want %d", left, want)
		}
	}
}

func TestTagsAddToThoseOfGOFLAGS(t *testing.T) {
	got := Options{Tags: "e2e, slow", Race: true}.flags("-mod=mod --tags=own,other")
	if !slices.Equal(got, []string{"-tags=own,other,e2e,slow", "-race"}) {
		t.Errorf("got %q", got)
	}
}

func TestACompilerOutOfSpaceIsNotTheUsersFailure(t *testing.T) {
	for tail, want := range map[string]events.Class{
		"undefined: x": events.TestFailure, "copying a.out: no space left on device": events.Infrastructure,
	} {
		err := unlessStopped(t.Context(), events.TestFailure, &proc.Error{Name: "go", ExitCode: 1, Tail: tail})
		if got := events.ClassOf(err, ""); got != want {
			t.Errorf("%q is %q, want %q", tail, got, want)
		}
	}
}
