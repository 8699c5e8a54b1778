package daemon

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/kubetest/kubetest/deployers"
)

func TestLogsAreCollectedWithTheirDirectories(t *testing.T) {
	d, dir := Daemon{Ref: deployers.Ref{StateDir: t.TempDir()}, Role: "role"}, filepath.Join(t.TempDir(), "new")
	if err := d.CollectLogs(t.Context(), dir); err != nil {
		t.Errorf("a daemon that never started: %v", err)
	}
	logs := fstest.MapFS{"role.log": {Data: []byte("own")}, "hub/etcd.log": {Data: []byte("a child's")}}
	if err := os.CopyFS(d.LogDir(), logs); err != nil {
		t.Fatal(err)
	}
	if err := d.CollectLogs(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	for name, want := range logs {
		if got, err := fs.ReadFile(os.DirFS(dir), name); string(got) != string(want.Data) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
