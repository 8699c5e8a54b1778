package release

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/artifacts/gcs"
	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/testutil/buckettest"
)

func (w *world) withBucket() (*buckettest.Server, bucket.URL) {
	server := buckettest.New(w.t)
	w.t.Setenv("STORAGE_EMULATOR_HOST", server.URL)
	w.Store = gcs.New()
	return server, bucket.URL{Bucket: buckettest.Bucket, Path: "ci"}
}

func TestStagedBuildComesBackThroughItsMarker(t *testing.T) {
	w := newWorld(t)
	server, at := w.withBucket()
	fakeCheckout(w)
	built, err := w.build("quick")
	must(t, err)
	server.Inject(func(object string, attempt int) buckettest.Fault {
		faults := []buckettest.Fault{buckettest.Unavailable, buckettest.Reset, buckettest.LostAnswer, buckettest.Garbled}
		return buckettest.FailFirst(faults[len(object)%len(faults)])(object, attempt)
	})
	staging := Staging{To: at, Suffix: "pull-7", NoDuplicate: true}
	staged, err := w.Stage(t.Context(), built, staging)
	must(t, err)

	dir, objects := "ci/"+ciVersion+"-pull-7/", server.Objects()
	var want string
	for _, name := range []string{"bin/" + hostPlatform + "/kubectl", "bin/linux/s390x/kubelet", scriptsTarball} {
		sum := fmt.Sprintf("%x", sha256.Sum256(objects[dir+name].Content))
		if want += sum + "  " + name + "\n"; string(objects[dir+name+".sha256"].Content) != sum {
			t.Errorf("%s does not match its checksum", name)
		}
	}
	if order := server.Written(); order[len(order)-1] != dir+sumsFile || string(objects[dir+sumsFile].Content) != want {
		t.Errorf("wrote %v, with sums:\n%s", order, objects[dir+sumsFile].Content)
	}
	_, err = w.Stage(t.Context(), built, staging)
	expectError(t, err, events.Infrastructure, "already there")

	must(t, w.Publish(t.Context(), staged, at.Join("green.txt")))
	r := w.resolved(at.Join("green.txt").String())
	w.expect(r, "kubectl", script("echo Client Version: "+ciVersion))
	if r.URL != staged.URL || !slices.Contains(r.Env(), "KUBERNETES_RELEASE_URL="+bucketHost+"test-bucket/ci") {
		t.Errorf("staged %+v, got back %+v", staged, r)
	}

	server.Inject(func(string, int) buckettest.Fault { return buckettest.Forbidden })
	_, err = w.Stage(t.Context(), built, Staging{To: at})
	expectError(t, err, events.Infrastructure, "403")
	_, err = w.tryResolve(at.Join("green.txt").String())
	expectError(t, err, events.Infrastructure, "403")
}

func TestPrivateBuildsAreNotMistakenForOneAnother(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()
	_, at := w.withBucket()
	w.hostBinary(defaultDir, "kubectl")
	w.expect(w.resolved(""), "kubectl", "kubectl of "+defaultDir)
	for i, version := range []string{DefaultVersion, ciVersion + "-dirty", ciVersion + "-dirty"} {
		write(t, dir+"/version", version)
		write(t, dir+"/kubectl", fmt.Sprint("build ", i))
		_, err := w.Stage(t.Context(), w.resolved(dir), Staging{To: at})
		must(t, err)
		w.expect(w.resolved(at.Join(version).String()), "kubectl", fmt.Sprint("build ", i))
	}
	w.expect(w.resolved(""), "kubectl", "kubectl of "+defaultDir)
}

func TestSaveAndLoad(t *testing.T) {
	w := newWorld(t)
	server, at := w.withBucket()
	_, _, err := w.Load(t.Context(), at)
	expectError(t, err, events.Infrastructure, "release.txt: not found")
	w.ReleaseURL = strings.Replace(w.ReleaseURL, "//", "//user:hunter2@", 1)
	for _, value := range []string{"v1.33.4", "ci/fast/" + ciVersion, "gs://test-bucket/builds/v1.33.4"} {
		saved := w.resolved(value)
		must(t, w.Save(t.Context(), saved, write(t, t.TempDir()+"/config", "kind: Config\n"), at))
		r, kubeconfig, err := w.Load(t.Context(), at)
		if r != saved || string(kubeconfig) != "kind: Config\n" || err != nil {
			t.Errorf("saved %+v, loaded %+v, %q, %v", saved, r, kubeconfig, err)
		}
		if base := server.Objects()["ci/release-url.txt"].Content; strings.Contains(string(base), "hunter2") {
			t.Errorf("saved the mirror's password: %s", base)
		}
	}
}
