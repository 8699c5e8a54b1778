package clouds

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

func TestARunLeavesNothingAndStoresNoSecret(t *testing.T) {
	inEach(t, func(t *testing.T, w *world) {
		script := w.Write("test", "#!/bin/sh\ncat \"$KUBECONFIG\"; env; exit 1\n")
		w.Run(w.args("--up", "--down", "--check-leaked-resources", "--test-cmd="+script)...).Expect(1)
		w.assertEmpty()
		secrets, consoles := []string{fakecloud.SecretKey, "PRIVATE KEY"}, 0
		if w.google != nil {
			secrets = append(secrets, w.google.Tokens()...)
		}
		err := filepath.WalkDir(w.Path("_artifacts"), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			if entry.Name() == "console.log" {
				consoles++
			}
			data, err := os.ReadFile(path)
			if at := slices.IndexFunc(secrets, func(secret string) bool { return strings.Contains(string(data), secret) }); at >= 0 {
				t.Errorf("%s holds %s", path, secrets[at])
			}
			return err
		})
		if err != nil || consoles < 3 {
			t.Errorf("%d consoles were saved (%v)", consoles, err)
		}
	})
}

func TestMissingCredentialsAreNamedBeforeAnyCall(t *testing.T) {
	inEach(t, func(t *testing.T, w *world) {
		// Google's chain now ends at the fence, which plays the metadata server. AWS's has that step switched off.
		w.Env = append(w.Env, "GOOGLE_APPLICATION_CREDENTIALS=", "HOME="+t.TempDir(), "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
		remedy := "AWS_PROFILE"
		if w.google != nil {
			remedy = "GOOGLE_APPLICATION_CREDENTIALS"
		}
		w.Run(w.args("--up", "--down")...).Expect(3, remedy)
		if calls := w.fake.Calls(); len(calls) > 0 {
			t.Errorf("the cloud was called: %v", calls)
		}
		w.assertEmpty()
	})
}

func TestDoctorAcceptsGoodSettings(t *testing.T) {
	inEach(t, func(t *testing.T, w *world) {
		w.Run(w.args("doctor")...).Expect(0, "credentials")
		w.assertEmpty()
	})
}

func TestALeakIsExit4WithTheList(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "gce", fakecloud.Simulate(t))
	w.fake.Intercept(func(call string) fakecloud.Fault {
		if strings.HasSuffix(call, "addInstance #1") {
			w.google.Stray("forgotten")
		}
		return fakecloud.Serve
	})
	w.Run(w.args("--up", "--down", "--check-leaked-resources")...).Expect(4, "1 leaked resources", "disk us-central1-a/forgotten")
}

func TestAnotherMachineSweepsWhatHasExpired(t *testing.T) {
	inEach(t, func(t *testing.T, w *world) {
		w.Run(w.args("--up", "--cluster=living", "--ttl=1h")...).Expect(0)
		living := w.fake.Inventory()
		w.Run(w.args("--up", "--cluster=expired")...).Expect(0)
		w.fake.Backdate("expired")
		other := w.newMachine()
		other.Env = append(slices.Clone(w.Env), "KUBETEST_HOME="+other.Home)
		other.Run(w.args("sweep", "--dry-run")...).Expect(0, "would remove expired-")
		other.Run(w.args("sweep")...).Expect(0, "removed expired-")
		if left := w.fake.Inventory(); !slices.Equal(left, living) {
			t.Errorf("the sweep left\n%v\nand not\n%v", left, living)
		}
	})
}

func TestTheGuardianUndoesAnUpThatWasKilled(t *testing.T) {
	inEach(t, func(t *testing.T, w *world) {
		reached, killed := make(chan struct{}), make(chan struct{})
		var once sync.Once
		w.fake.Intercept(func(call string) fakecloud.Fault {
			if strings.Contains(call, "/operations/insert-instances") || strings.Contains(call, "/operations/create-clusters") ||
				strings.HasPrefix(call, "Register") {
				once.Do(func() { close(reached) })
				select {
				case <-killed:
				case <-t.Context().Done(): // else a failed test could not close the fake
				}
			}
			return fakecloud.Serve
		})
		run := w.Start(w.args("--up", "--down")...)
		run.Await("its first machine", closed(reached))
		run.Signal(syscall.SIGKILL)
		run.Wait()
		close(killed)
		clitest.Eventually(t, "the guardian to finish", func() bool { return len(w.Processes()) == 0 })
		w.assertEmpty()
	})
}

func closed(signal <-chan struct{}) func() bool {
	return func() bool {
		select {
		case <-signal:
			return true
		default:
			return false
		}
	}
}

func TestAKeptClusterIsUpgraded(t *testing.T) {
	inEach(t, func(t *testing.T, w *world) {
		w.Run(w.args("--up", "--nodes=1", "--extract=v1.33.5")...).Expect(0)
		w.Run("upgrade", "v1.34.3").Expect(0)
		w.Run("--down").Expect(0)
		w.assertEmpty()
	})
}
