package snapshot

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const project = `mkdir -p src/deep .git out/run real ../elsewhere cache; echo 1 >src/deep/a; echo 1 >../elsewhere/b
ln -s ../elsewhere linked; ln -s . loop
mkfifo pipe; touch out/run/events.jsonl out/run/result.json out/run/junit_runner.xml
echo 1 >real/events.jsonl; touch -t 202001010000 src/deep/a`

func shell(t *testing.T, script string) {
	t.Helper()
	if output, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func TestADigestChangesWithWhatAStepCouldRead(t *testing.T) {
	for edit, changes := range map[string]bool{
		"echo 2 >src/deep/a; touch -t 202001010000 src/deep/a": true,
		"mv src/deep/a src/deep/b":                             true,
		"mv src/deep/a src/a":                                  true,
		"chmod +x src/deep/a":                                  true,
		"rm src/deep/a":                                        true,
		"mkdir empty":                                          true,
		"touch .hidden":                                        true,
		"echo 2 >real/events.jsonl":                            true,
		"echo 2 >../elsewhere/b":                               true,
		"rm linked; ln -s real linked":                         true,
		"echo 1 >src/deep/a":                                   false,
		"cp -p src/deep/a b; mv b src/deep/a":                  false,
		"touch .git/index cache/entry ../beside":               false,
		"echo 2 >out/run/result.json; touch out/run/log":       false,
		"mkdir -p more/runs; cp -r out/run more/runs":          false,
		"for file in ../stamps/*; do echo x >>$file; done":     false,
		"rm -r ../stamps":                                      false,
	} {
		t.Run(edit, func(t *testing.T) {
			root := t.TempDir()
			shell(t, "mkdir '"+root+"/p'")
			t.Chdir(root + "/p")
			shell(t, project)
			taker := Taker{CacheDir: root + "/stamps", Skip: []string{root + "/p/cache"}}
			before, err := taker.Take(t.Context(), root+"/p")
			shell(t, edit)
			after, again := taker.Take(t.Context(), root+"/p")
			if err = errors.Join(err, again); err != nil || before.Digest == "" || (before.Digest != after.Digest) != changes {
				t.Errorf("the digest went from %q to %q: %v", before.Digest, after.Digest, err)
			}
		})
	}
}

func TestAStampIsTrustedOnlyOnceItHasSettled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	shell(t, "echo 1 >'"+path+"'")
	for age, trusted := range map[time.Duration]bool{0: false, time.Hour: true} {
		w, last, now := &walk{ctx: t.Context(), began: time.Now().Add(age)}, node{Name: path}, node{Name: path}
		w.visit(unix.AT_FDCWD, "", &last, new(node))
		w.visit(unix.AT_FDCWD, "", &now, &last)
		if read := w.bytes.Load(); (read == 2) != trusted || now.Sum != last.Sum {
			t.Errorf("after %v, two visits read %d bytes", age, read)
		}
	}
}
