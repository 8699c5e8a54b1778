package kind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
)

// shareKubeconfig adds the cluster to the file that the option kubeconfig-copy names, and makes it current.
func shareKubeconfig(ctx context.Context, ref deployers.Ref) error {
	return editCopy(ctx, ref, func(theirs, ours *api.Config) bool {
		_ = os.WriteFile(earlierContextFile(ref), []byte(theirs.CurrentContext), 0o600) // without it, none becomes current
		maps.Copy(theirs.Clusters, ours.Clusters)
		maps.Copy(theirs.AuthInfos, ours.AuthInfos)
		maps.Copy(theirs.Contexts, ours.Contexts)
		theirs.CurrentContext = ours.CurrentContext
		return true
	})
}

// unshareKubeconfig takes it out again, unless another cluster has taken its place.
func unshareKubeconfig(ctx context.Context, ref deployers.Ref) error {
	if _, err := os.Stat(ref.Kubeconfig()); err != nil {
		return nil
	}
	return editCopy(ctx, ref, func(theirs, ours *api.Config) bool {
		name := ours.CurrentContext // kind gives the cluster, the user and the context one name
		there, here := theirs.Clusters[name], ours.Clusters[name]
		if there == nil || here == nil || !bytes.Equal(there.CertificateAuthorityData, here.CertificateAuthorityData) {
			return false
		}
		delete(theirs.Clusters, name)
		delete(theirs.AuthInfos, name)
		delete(theirs.Contexts, name)
		if theirs.CurrentContext == name {
			theirs.CurrentContext = ""
			if earlier, err := os.ReadFile(earlierContextFile(ref)); err == nil && theirs.Contexts[string(earlier)] != nil {
				theirs.CurrentContext = string(earlier)
			}
		}
		return true
	})
}

func earlierContextFile(ref deployers.Ref) string {
	return filepath.Join(ref.StateDir, "earlier-context")
}

func editCopy(ctx context.Context, ref deployers.Ref, edit func(theirs, ours *api.Config) (changed bool)) (err error) {
	path := ref.Options[optionKubeconfigCopy]
	if path == "" {
		return nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("update the kubeconfig %s: %w", path, err)
		}
	}()
	ours, err := clientcmd.LoadFromFile(ref.Kubeconfig())
	if err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Locking the directory leaves no file behind, whatever kills us.
	lock := flock.New(filepath.Dir(path), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	theirs, err := readCopy(path)
	if err != nil || !edit(theirs, ours) {
		return err
	}
	data, err := clientcmd.Write(*theirs)
	if err != nil {
		return err
	}
	return atomicfile.WriteDurable(path, data, 0o600)
}

func readCopy(path string) (*api.Config, error) {
	config, err := clientcmd.LoadFromFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return api.NewConfig(), nil
	}
	return config, err
}
