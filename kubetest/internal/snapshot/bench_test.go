//go:build bench

package snapshot

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/benchtest"
)

func TestTheDigestOfALargeProject(t *testing.T) {
	root, taker := t.TempDir(), Taker{CacheDir: t.TempDir()}
	for i := range 50_000 {
		path := fmt.Sprintf("%s/part%d/package%d/file%d.go", root, i/1000, i/20, i)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(path), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(root)
	time.Sleep(settleTime) // both read a file again while its stamp is new
	shell(t, "git init -q; git add .; git -c user.name=a -c user.email=a@example.test -c gc.auto=0 commit -qm files; git status")
	timed := func(do func() error) func(*testing.T) float64 {
		return func(t *testing.T) float64 {
			began := time.Now()
			if err := do(); err != nil {
				t.Fatal(err)
			}
			return time.Since(began).Seconds()
		}
	}
	ours := timed(func() error {
		_, err := taker.Take(t.Context(), root)
		return err
	})
	ours(t) // it fills the cache, as git's index is filled
	row := benchtest.Row{Work: "seconds for the digest of 50,000 files", Peer: "git status", AtMost: 2}
	benchtest.Compare(t, row, 9, ours, timed(func() error { return exec.Command("git", "status", "--porcelain").Run() }))
}
