package variables

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// userDirs are the directories in which programs keep a user's files.
type userDirs struct{ home, cache, config string }

// userDirs follows os.UserCacheDir and os.UserConfigDir, which know only our own environment.
func (s Set) userDirs() userDirs {
	home := s.Get("HOME")
	if runtime.GOOS == "darwin" {
		return userDirs{home, filepath.Join(home, "Library/Caches"), filepath.Join(home, "Library/Application Support")}
	}
	return userDirs{
		home:   home,
		cache:  cmp.Or(s.Get("XDG_CACHE_HOME"), filepath.Join(home, ".cache")),
		config: cmp.Or(s.Get("XDG_CONFIG_HOME"), filepath.Join(home, ".config")),
	}
}

func (s Set) goEnvFile() string {
	return cmp.Or(s.Get("GOENV"), filepath.Join(s.userDirs().config, "go", "env"))
}

// GoSetting returns a setting of the go command in this environment: its variable, or else what "go env -w" stored.
func (s Set) GoSetting(name string) string {
	stored, _ := os.ReadFile(s.goEnvFile()) // most users have none
	return cmp.Or(s.Get(name), Set(strings.Split(string(stored), "\n")).Get(name))
}

// PrivateHome makes dir a home with kubeconfig, if there is one, as its .kube/config. It returns the entries
// that, added to this environment, move there and still lead Go, Helm, Docker and Git to the user's caches and logins.
func (s Set) PrivateHome(dir, kubeconfig string) (Set, error) {
	err := os.MkdirAll(filepath.Join(dir, ".kube"), 0o700)
	if err == nil && kubeconfig != "" {
		err = os.Symlink(kubeconfig, filepath.Join(dir, ".kube", "config"))
	}
	added, user := Set{"HOME=" + dir}, s.userDirs()
	if err != nil || user.home == "" {
		return added, err
	}
	keep := func(name, path string) { added = append(added, name+"="+cmp.Or(s.Get(name), path)) }
	keep("GOENV", s.goEnvFile())
	keep("GOPATH", cmp.Or(s.GoSetting("GOPATH"), filepath.Join(user.home, "go")))
	keep("GOCACHE", cmp.Or(s.GoSetting("GOCACHE"), filepath.Join(user.cache, "go-build")))
	keep("DOCKER_CONFIG", filepath.Join(user.home, ".docker"))

	helmConfig, helmData := user.config, filepath.Join(user.home, ".local/share")
	if runtime.GOOS == "darwin" {
		helmConfig, helmData = filepath.Join(user.home, "Library/Preferences"), filepath.Join(user.home, "Library")
	}
	keep("HELM_CACHE_HOME", filepath.Join(cmp.Or(s.Get("XDG_CACHE_HOME"), user.cache), "helm"))
	keep("HELM_CONFIG_HOME", filepath.Join(cmp.Or(s.Get("XDG_CONFIG_HOME"), helmConfig), "helm"))
	keep("HELM_DATA_HOME", filepath.Join(cmp.Or(s.Get("XDG_DATA_HOME"), helmData), "helm"))

	// Go fetches private modules with these.
	for _, login := range [][2]string{{"NETRC", ".netrc"}, {"GIT_CONFIG_GLOBAL", ".gitconfig"}} {
		if _, err := os.Stat(filepath.Join(user.home, login[1])); err == nil {
			keep(login[0], filepath.Join(user.home, login[1]))
		}
	}
	return added, nil
}
