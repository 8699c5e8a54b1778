package release

import (
	"fmt"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

func TestBetweenJoinsWhatTheSourcesHave(t *testing.T) {
	w := newWorld(t)
	between := func(from, to string) string {
		found, err := w.Between(t.Context(), from, to)
		must(t, err)
		return fmt.Sprint(found)
	}
	w.host("release/stable-1.9.txt", "v1.9.10\n")
	w.host("release/stable-1.10.txt", "v1.10.1\n")
	if got, want := between("v1.9.8", "v1.11.0-rc.1"), "[{v1.9.9 false} {v1.9.10 false} {v1.10.0 false} {v1.10.1 false}]"; got != want {
		t.Errorf("the release host gave %s, want %s", got, want)
	}

	w.hostBinary("release/v1.33.1", "kube-apiserver")
	w.expect(w.resolved("v1.33.1"), "kube-apiserver", "kube-apiserver of release/v1.33.1")
	w.Sources = []Source{Conda, Module}
	_, err := w.Between(t.Context(), "v1.32.3", "v1.34.3")
	expectError(t, err, events.Infrastructure, "go is not installed")
	write(t, w.bin+"/go", script(`echo k8s.io/kubernetes v1.32.3 v1.33.0-rc.1 v1.33.0 v1.33.1 v1.33.4 v1.34.3`))
	for _, answer := range []string{`{"result": {"pkgs": [{"version": "1.33.4"}]}}`, `{"kubernetes-server": [{"version": "1.33.4"}]}`} {
		write(t, w.bin+"/conda", script("echo '"+answer+"'"))
		if got, want := between("v1.32.3", "v1.34.3"), "[{v1.33.0 true} {v1.33.1 false} {v1.33.4 false}]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	_, err = w.Between(t.Context(), "v1.34.3", "v1.32.3")
	expectError(t, err, events.Usage, "is not older than")
}

func TestEtcdIsOurOwnUnlessTheUserHasOne(t *testing.T) {
	w := newWorld(t)
	_, err := w.Binaries(t.Context(), w.resolved(""), "etcd")
	expectError(t, err, events.Usage, "no etcd built in")

	w.Etcd = write(t, t.TempDir()+"/kubetest", "ours")
	w.expect(w.resolved(""), "etcd", "ours")
	own := t.TempDir()
	write(t, own+"/version", "v1.33.4")
	write(t, own+"/kubectl", "")
	w.expect(w.resolved(own), "etcd", "ours")
	write(t, own+"/etcd", "theirs")
	w.expect(w.resolved(own), "etcd", "theirs")
}
