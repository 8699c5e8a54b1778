package kind

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers/internal/kindnode"
)

// thaw lets killed containers end. With cgroup v1, runc freezes a pod for a moment while it starts or changes it.
// If the node is killed in that moment, the pod stays frozen, and takes no signal. Only root on the engine's machine can mend that.
func thaw(ctx context.Context, engine kindnode.Engine, containers []string) {
	listing, _ := engine.Text(ctx, append([]string{"inspect", "--format", "{{.Id}}"}, containers...)...)
	ids := slices.DeleteFunc(strings.Fields(listing), func(id string) bool { return len(id) != 64 })
	_ = filepath.WalkDir("/sys/fs/cgroup/freezer", func(path string, entry fs.DirEntry, err error) error {
		ours := slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(path, id) })
		if err == nil && ours && entry.Name() == "freezer.state" {
			_ = os.WriteFile(path, []byte("THAWED"), 0) // the next attempt to remove it reports what is left
		}
		return context.Cause(ctx)
	})
}
