package clitest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/signals/proc"
)

// Sandbox is one user's machine: a working directory, a ledger and a PATH entry
// of its own. Only the cache of binaries is shared with other tests.
type Sandbox struct {
	Binary string
	Dir    string   // the working directory
	Home   string   // KUBETEST_HOME
	Bin    string   // first on PATH
	Env    []string // later entries win

	t   testing.TB
	tag string
}

// New returns a sandbox for bin/kubetest.
func New(t testing.TB) *Sandbox {
	t.Helper()
	return NewFor(t, Binary(t))
}

// NewFor returns a sandbox for a binary. When the test ends, clusters that are
// still up are taken down, and any process still alive is killed.
func NewFor(t testing.TB, binary string) *Sandbox {
	t.Helper()
	root := t.TempDir()
	s := &Sandbox{
		Binary: binary, t: t, tag: rand.Text(),
		Dir: filepath.Join(root, "work"), Home: filepath.Join(root, "home"), Bin: filepath.Join(root, "bin"),
	}
	for _, dir := range []string{s.Dir, s.Bin} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	// The CI system that runs our tests must not look like the run's own.
	s.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "GITHUB_") || strings.HasPrefix(name, "JOB_") ||
			slices.Contains([]string{"ARTIFACTS", "PROW_JOB_ID", "BUILD_ID", "KUBECONFIG"}, name)
	})
	s.Env = append(s.Env,
		"KUBETEST_HOME="+s.Home,
		"KUBETEST_PROCESS_TAGS="+s.tag,
		"PATH="+s.Bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Cleanup(func() {
		for _, name := range s.Clusters() {
			s.Run("--down", "--cluster="+name, "--dump="+filepath.Join(root, "cleanup"))
		}
		if err := proc.Reap(context.Background(), s.tag); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Write writes an executable file, relative to Dir unless path is absolute, and returns its path.
func (s *Sandbox) Write(path, content string) string {
	s.t.Helper()
	path = s.Path(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		s.t.Fatal(err)
	}
	// A fork that inherits the open file would make executing it fail with "text file busy".
	if err := withoutForks(func() error { return os.WriteFile(path, []byte(content), 0o755) }); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// Read returns a file's content, or "" if it does not exist.
func (s *Sandbox) Read(path string) string {
	s.t.Helper()
	data, err := os.ReadFile(s.Path(path))
	if err != nil && !os.IsNotExist(err) {
		s.t.Fatal(err)
	}
	return string(data)
}

// Path resolves a path against Dir.
func (s *Sandbox) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.Dir, path)
}

// Result reads the result.json of a run directory, such as "_artifacts".
func (s *Sandbox) Result(dir string) events.Result {
	s.t.Helper()
	var result events.Result
	if err := json.Unmarshal([]byte(s.Read(filepath.Join(dir, "result.json"))), &result); err != nil {
		s.t.Fatalf("%s/result.json: %v", dir, err)
	}
	return result
}

// Clusters returns the names that have state in the ledger.
func (s *Sandbox) Clusters() []string {
	entries, _ := os.ReadDir(filepath.Join(s.Home, "clusters"))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Expire ends the time of a kept cluster.
func (s *Sandbox) Expire(name string) {
	s.t.Helper()
	path := filepath.Join(s.Home, "clusters", name, "record.json")
	record := regexp.MustCompile(`(?m)^  "expires": ".*"`).ReplaceAllString(s.Read(path), `  "expires": "2020-01-01T00:00:00Z"`)
	if err := os.Rename(s.Write(path+".new", record), path); err != nil {
		s.t.Fatal(err)
	}
}

// Processes returns the pids of the live processes that descend from this sandbox's commands.
func (s *Sandbox) Processes() []int {
	s.t.Helper()
	pids, err := proc.Tagged(s.tag)
	if err != nil {
		s.t.Fatal(err)
	}
	return pids
}

// AssertClean fails the test if a process or any state remains.
func (s *Sandbox) AssertClean() {
	s.t.Helper()
	if pids := s.Processes(); len(pids) > 0 {
		s.t.Errorf("processes were left behind: %v", pids)
	}
	if state, _ := filepath.Glob(filepath.Join(s.Home, "*", "*")); len(state) > 0 {
		s.t.Errorf("state was left behind: %v", state)
	}
}
