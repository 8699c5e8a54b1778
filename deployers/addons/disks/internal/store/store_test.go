package store

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestADiskStaysWithItsNodeForTheWholeLag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx := Store{Dir: t.TempDir(), DetachLag: time.Minute}, t.Context()
		detach := func(node string, want time.Duration) {
			t.Helper()
			if left, err := s.Detach(ctx, "d", node); err != nil || left != want {
				t.Fatalf("detach from %q: %v left, %v; want %v", node, left, err, want)
			}
		}
		refused(t, s.Attach(ctx, "d", "a"), "does not exist")
		detach("a", 0)
		must(t, s.Create(ctx, "d", 1))
		detach("", 0)
		must(t, s.Attach(ctx, "d", "a"))
		must(t, s.Attach(ctx, "d", "a"))
		must(t, s.Create(ctx, "d", 1))
		refused(t, s.Attach(ctx, "d", "b"), "is attached to a")
		detach("b", 0)

		detach("a", time.Minute)
		time.Sleep(59 * time.Second)
		detach("a", time.Second) // asking again does not start again
		refused(t, s.Attach(ctx, "d", "a"), "still detaching from a")
		refused(t, s.Delete(ctx, "d"), "still attached to a")

		time.Sleep(time.Second)
		detach("a", 0)
		must(t, s.Attach(ctx, "d", "b"))
		time.Sleep(time.Hour)
		if disk, err := s.Get("d"); err != nil || disk.Node != "b" {
			t.Errorf("an old detach ended the new attachment: %+v, %v", disk, err)
		}
	})
}

func TestOnlyOneOfManyNodesGetsADisk(t *testing.T) {
	s := Store{Dir: t.TempDir()}
	must(t, s.Create(t.Context(), "d", 1))
	var winners atomic.Int32
	var nodes sync.WaitGroup
	for _, node := range strings.Split("abcdefghijklmnop", "") {
		nodes.Go(func() {
			if s.Attach(t.Context(), "d", node) == nil {
				winners.Add(1)
			}
		})
	}
	if nodes.Wait(); winners.Load() != 1 {
		t.Errorf("%d nodes got the disk", winners.Load())
	}
}

func TestAnImageLivesAsLongAsItsDisk(t *testing.T) {
	s := Store{Dir: t.TempDir(), Images: true}
	image := filepath.Join(s.Dir, Image("d"))
	must(t, s.Create(t.Context(), "d", 1<<20))
	if info, err := os.Stat(image); err != nil || info.Size() != 1<<20 {
		t.Fatalf("the image: %v, %v", info, err)
	}
	must(t, os.WriteFile(image, []byte("data"), 0o600))
	must(t, s.Create(t.Context(), "d", 1<<20))
	if data, _ := os.ReadFile(image); string(data) != "data" {
		t.Error("a repeated Create wiped the disk")
	}
	must(t, s.Delete(t.Context(), "d"))
	must(t, s.Delete(t.Context(), "d"))
	if left, _ := filepath.Glob(filepath.Join(s.Dir, "d.*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAHandleCannotNameAnotherFile(t *testing.T) {
	outer := Store{Dir: t.TempDir(), Images: true}
	inner := Store{Dir: filepath.Join(outer.Dir, "inner"), Images: true}
	must(t, os.Mkdir(inner.Dir, 0o700))
	must(t, outer.Create(t.Context(), "d", 1))
	refused(t, inner.Create(t.Context(), "../e", 1), "not a disk name")
	refused(t, inner.Attach(t.Context(), "../d", "a"), "does not exist")
	must(t, inner.Delete(t.Context(), "../d"))
	if disk, _ := outer.Get("d"); !disk.Exists() {
		t.Error("a disk outside the store was deleted")
	}
}
