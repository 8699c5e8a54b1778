package kubetest2

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/kube"
)

// adopt makes a file's current context the cluster's kubeconfig.
func adopt(path string, ref deployers.Ref) error {
	config, err := kube.Load(path)
	if err != nil {
		return err
	}
	if err := cmp.Or(api.MinifyConfig(config), api.FlattenConfig(config)); err != nil {
		return fmt.Errorf("the kubeconfig %s: %w", path, err)
	}
	return clientcmd.WriteToFile(*config, ref.Kubeconfig())
}

// copyKubeconfigs gives the cluster all that a value of KUBECONFIG leads to, if anything.
func copyKubeconfigs(paths string, ref deployers.Ref) error {
	config, err := (&clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(paths)}).Load()
	if err != nil || len(config.Contexts) == 0 {
		return err
	}
	return clientcmd.WriteToFile(*config, ref.Kubeconfig())
}

// userKubeconfig is ~/.kube/config, which a program may write whatever KUBECONFIG says. Nil content is no file.
type userKubeconfig struct {
	Path            string
	Before, AfterUp []byte
	UpEnded         bool
}

// restore undoes what the program did to the file, and keeps what others have done to it since.
func (u userKubeconfig) restore(ref deployers.Ref) error {
	content, _ := os.ReadFile(u.Path)
	if u.Path == "" || bytes.Equal(content, u.Before) || u.UpEnded && bytes.Equal(u.AfterUp, u.Before) {
		return nil
	}
	before, noBefore := clientcmd.Load(u.Before)
	after, noAfter := clientcmd.Load(u.AfterUp)
	now, noNow := clientcmd.Load(content)
	if cmp.Or(noBefore, noAfter, noNow) != nil {
		if bytes.Equal(content, u.AfterUp) {
			return u.write(u.Before)
		}
		return nil
	}
	ours, err := kube.Load(ref.Kubeconfig())
	if err != nil {
		ours = api.NewConfig()
	}
	undo(now.Contexts, before.Contexts, after.Contexts, ours.Contexts)
	undo(now.Clusters, before.Clusters, after.Clusters, ours.Clusters)
	undo(now.AuthInfos, before.AuthInfos, after.AuthInfos, ours.AuthInfos)
	if now.Contexts[now.CurrentContext] == nil || now.CurrentContext == ours.CurrentContext {
		now.CurrentContext = before.CurrentContext
	}
	wanted, err := clientcmd.Write(*now)
	if err != nil {
		return err
	}
	if original, _ := clientcmd.Write(*before); bytes.Equal(wanted, original) {
		wanted = u.Before // with its comments and its order
	}
	return u.write(wanted)
}

// undo takes the cluster's entries out of now, and puts back those that they replaced or that Up dropped.
func undo[T any](now, before, afterUp, ours map[string]*T) {
	for name := range ours {
		delete(now, name)
	}
	for name, entry := range before {
		if now[name] == nil && (ours[name] != nil || afterUp[name] == nil) {
			now[name] = entry
		}
	}
}

func (u userKubeconfig) write(content []byte) error {
	if content == nil {
		return os.RemoveAll(u.Path)
	}
	path, mode := u.Path, fs.FileMode(0o600)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	return atomicfile.WriteDurable(path, content, mode)
}
