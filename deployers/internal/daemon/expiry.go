package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
)

func expiryPath(ref deployers.Ref) string { return filepath.Join(ref.StateDir, "expires") }

// SetExpiry has every daemon of the cluster end at ref.Expires. Until it is called, none ends by itself.
func SetExpiry(ref deployers.Ref) error {
	text, err := ref.Expires.MarshalText()
	if err != nil {
		return err
	}
	return atomicfile.Write(expiryPath(ref), text, 0o600)
}

func (d Daemon) expiry() (expires time.Time, err error) {
	text, err := os.ReadFile(expiryPath(d.Ref))
	if err == nil {
		err = expires.UnmarshalText(text)
	}
	return expires, err
}

// awaitEnd says why the daemon must end: its cluster has expired, or its job's
// file was deleted, so that no command could find it any more.
func (d Daemon) awaitEnd(ctx context.Context, jobPath string) error {
	return wait.PollUntilContextCancel(ctx, time.Second, false, func(context.Context) (bool, error) {
		if _, err := os.Stat(jobPath); errors.Is(err, fs.ErrNotExist) {
			return true, fmt.Errorf("the state of the cluster %s was deleted", d.Ref.Name)
		}
		if expires, err := d.expiry(); err == nil && !expires.IsZero() && time.Now().After(expires) {
			return true, fmt.Errorf("the cluster %s expired at %s and has ended; bring up a new one",
				d.Ref.Name, expires.Format(time.RFC3339))
		}
		return false, nil
	})
}
