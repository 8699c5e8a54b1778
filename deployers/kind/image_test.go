package kind

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
)

func TestABuildLeavesNoDownloadBehind(t *testing.T) {
	releases := httptest.NewServer(http.NotFoundHandler())
	defer releases.Close()
	f, temporary := newFake(t, docker("")), t.TempDir()
	f.host.Env = append(f.host.Env, "TMPDIR="+temporary)
	_, err := f.Up(t.Context(), f.ref, deployers.Spec{Version: "v1.35.0-alpha.1", ReleaseURL: releases.URL})
	wantError(t, err, "HTTP 404")
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("the temporary directory holds %v (%v)", left, err)
	}
}

func TestDockerSavesOnePlatformIfItCan(t *testing.T) {
	for want, withFlag := range map[string]string{"linux/arm64\n": "echo $3", "all\n": "echo half; exit 125"} {
		f := newFake(t, docker("image*) echo linux/arm64 ;;\nsave?--platform*) "+withFlag+` ;;
save*) echo all ;;`))
		archive := filepath.Join(f.dir, "saved.tar")
		err := save(t.Context(), kindnode.Engine{Name: "docker", Env: f.host.Env}, "app:dev", archive)
		if err != nil || read(archive) != want {
			t.Errorf("saved %q, %v; want %q", read(archive), err, want)
		}
	}
}
