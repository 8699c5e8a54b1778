package kind

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// pack makes a tar stream of name, content, name, content...
func pack(t *testing.T, files ...string) *bytes.Buffer {
	var stream bytes.Buffer
	archive := tar.NewWriter(&stream)
	for i := 0; i < len(files); i += 2 {
		err := archive.WriteHeader(&tar.Header{Name: files[i], Size: int64(len(files[i+1]))})
		if _, written := archive.Write([]byte(files[i+1])); err != nil || written != nil {
			t.Fatal(err, written)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return &stream
}

func sizeOf(t *testing.T, dir string) (size int) {
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		size += len(read(path))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return size
}

func TestAStuckAndAnEndlessNodeCostOnlyTheirOwnLogs(t *testing.T) {
	f := newFake(t, docker(`
ps*) for i in $(seq 10 59); do echo c-worker$i Up; done ;;
*worker10*) trap '' INT; exec sleep 3600 ;;
*worker11*journalctl*) exec yes ;;
*"tar -C"*) exec cat $FAKE/log.tar ;;
*) echo "$*" ;;`))
	write(t, filepath.Join(f.dir, "log.tar"), pack(t, "./pods/p/0.log", "from a pod").String())
	f.ref.Options["log-size"], f.ref.Options["log-time"] = "64Ki", "1h"
	dir := t.TempDir()

	// The stuck node is first in line, and is released only once the others are whole.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() { ended <- f.CollectLogs(ctx, f.ref, dir) }()
	for i := 12; i < 60; i++ {
		node := fmt.Sprint("c-worker", i)
		for file, text := range map[string]string{
			"inspect.json": node, "serial.log": node, "kernel.log": "dmesg --time-format=iso", "journal.log": node,
			"kubelet.log": "kubelet.service", "containerd.log": "containerd.service", "pods/p/0.log": "from a pod",
		} {
			clitest.Eventually(t, node+"/"+file, func() bool { return strings.Contains(read(filepath.Join(dir, node, file)), text) })
		}
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}

	gaps := read(filepath.Join(dir, "gaps.txt"))
	for _, want := range []string{"c-worker10: kubelet.log: ", "c-worker11: journal.log: cut at its part of the option log-size"} {
		if !strings.Contains(gaps, want) {
			t.Errorf("the gaps lack %q:\n%s", want, gaps)
		}
	}
	endless := filepath.Join(dir, "c-worker11")
	if size := sizeOf(t, endless); size > 64<<10 || read(filepath.Join(endless, "pods/p/0.log")) == "" {
		t.Errorf("the endless node took %d bytes, or crowded out its other logs", size)
	}
}

func TestTheTimeCapEndsAStuckNode(t *testing.T) {
	f := newFake(t, docker("ps*) echo c-worker Up ;;\n*) exec sleep 3600 ;;"))
	f.ref.Options["log-time"] = "100ms"
	dir := t.TempDir()
	if err := f.CollectLogs(t.Context(), f.ref, dir); err != nil {
		t.Fatal(err)
	}
	if gaps := read(filepath.Join(dir, "gaps.txt")); strings.Count(gaps, "not done in 100ms") != 7 {
		t.Errorf("want all seven sources among the gaps:\n%s", gaps)
	}
}

func TestUnpackKeepsTheEndOfAHugeFileAndStaysInItsDirectory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "node")
	err := unpack(pack(t, "huge.log", strings.Repeat("x", 1<<20)+"last words", "../outside", "x", "small.log", "whole"), dir, 8<<10)
	wantError(t, err, "only the end of huge.log")
	if !strings.HasSuffix(read(filepath.Join(dir, "huge.log")), "last words") || read(filepath.Join(dir, "small.log")) != "whole" ||
		sizeOf(t, dir) > 8<<10 {
		t.Error("want the end of the huge file and all of the small one, within the cap")
	}
	if _, err := os.Stat(filepath.Join(dir, "../outside")); err == nil {
		t.Error("a file was written outside")
	}
}
