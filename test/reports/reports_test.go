// Package reports tests, through the real binary, what a run leaves behind.
package reports

import (
	"encoding/base64"
	"encoding/xml"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/buckettest"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// plugin is a deployer without a cluster, whose logs give a secret away.
const plugin = `#!/bin/sh
case $1 in
describe) echo '{"protocol": 1, "verbs": ["up", "down", "logs"], "kubeconfig": false}' ;;
logs) echo "collected $API_TOKEN" >"$KUBETEST_LOG_DIR/node.log" ;;
*) echo "$1 with $KUBETEST_OPTIONS" ;;
esac
`

func TestWhatARunLeavesBehind(t *testing.T) {
	binary := clitest.Binary(t)
	for name, test := range map[string]func(*testing.T, *clitest.Sandbox){
		"no secret is printed or stored":            noSecrets,
		"a later command hides them too":            laterSecrets,
		"bad bytes leave the JUnit readable":        badBytes,
		"the commands on a cluster make one report": separateDown,
		"a matrix shows where a test fails":         matrix,
		"an upload takes no credentials":            upload,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := clitest.NewFor(t, binary)
			s.Write(filepath.Join(s.Bin, "kubetest-deployer-stub"), plugin)
			test(t, s)
		})
	}
}

func laterSecrets(t *testing.T, s *clitest.Sandbox) {
	s.Write("kubetest.yaml", `deployment: stub
steps:
  - run: [sh, -c, 'echo "$@ $API_TOKEN $CI_TOKEN" >state', sh, --password=hush-file]
    cleanup: [sh, -c, 'echo "undo $(cat state)"; exit 1']
`)
	later := s.Env
	s.Env = append(s.Env, "CI_TOKEN=hush-environment")
	printed := ""
	run := func(code int, args ...string) {
		p := s.Start(args...)
		p.Wait().Expect(code)
		printed += p.Output()
	}
	run(0, "--up", "--env=API_TOKEN=hush-flag", "--dry-run")
	run(0, "--up", "--env=API_TOKEN=hush-flag")
	s.Env = later
	run(0, "--down", "--config=none", "--dry-run")
	run(1, "--down", "--config=none")
	printed += s.Read("_artifacts/events.jsonl")
	if strings.Contains(printed, "hush-") || !strings.Contains(printed, "undo --password=[REDACTED] [REDACTED] [REDACTED]") {
		t.Errorf("a secret got out, or the cleanup did not print them:\n%s", printed)
	}
}

func noSecrets(t *testing.T, s *clitest.Sandbox) {
	secrets := []string{"from-the-environment", "from-an-option", "from-a-flag", "9a08jv.c0izixklcxtmnze7"}
	s.Env = append(s.Env, "API_TOKEN="+secrets[0], "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+s.Path("_artifacts/summary.md"))
	script := s.Write("test.sh", `#!/bin/sh
printf 'split from-the-'; printf 'environment\n'
printf %s "$API_TOKEN" | base64
echo "flag $1, join 9a08jv.c0izixklcxtmnze7"
echo "written $API_TOKEN" >"$ARTIFACTS/own.txt"
exit 1
`)
	p := s.Start("--deployment=stub", "--up", "--down", "-v", "--option", "password="+secrets[1], "--test-cmd="+script,
		"--test-cmd-args=--token="+secrets[2])
	p.Wait().Expect(1, "split [REDACTED]", "::error ")
	all := p.Output()
	err := fs.WalkDir(os.DirFS(s.Path("_artifacts")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all += s.Read("_artifacts/" + name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, secret := range append(secrets, base64.StdEncoding.EncodeToString([]byte(secrets[0]))) {
		if at := strings.Index(all, secret); at >= 0 {
			t.Errorf("a secret got out: %s", all[max(0, at-200):at+len(secret)])
		}
	}
	for _, intact := range []string{"collected [REDACTED]\n", "written [REDACTED]\n", "flag --token=[REDACTED], join [REDACTED]\n",
		"## kubetest: FAILED"} {
		if !strings.Contains(all, intact) {
			t.Errorf("%q is nowhere", intact)
		}
	}
}

func badBytes(t *testing.T, s *clitest.Sandbox) {
	script := s.Write("test.sh", "#!/bin/sh\nprintf 'marker \\000 \\033[31m \\377 ]]> \\342\\202'\nexit 1\n")
	p := s.Start("--deployment=stub", "--up", "--down", "--test-cmd="+script)
	p.Wait().Expect(1, "logs/")
	if live, summary, _ := strings.Cut(p.Output(), "Failures"); strings.ContainsAny(live+summary, "\x00\x1b") ||
		strings.Count(live, "marker") != 1 || strings.Count(summary, "marker") != 1 {
		t.Errorf("want the output as text, once as it happens and once at the end:\n%q", p.Output())
	}
	for _, name := range []string{"junit_runner.xml", "junit_specs.xml"} {
		var file struct {
			XMLName  xml.Name `xml:"testsuites"`
			Failures []string `xml:"testsuite>testcase>failure"`
		}
		if err := xml.Unmarshal([]byte(s.Read("_artifacts/"+name)), &file); err != nil || len(file.Failures) != 1 ||
			!strings.Contains(file.Failures[0], "]]>") {
			t.Errorf("%s: %q, %v", name, file.Failures, err)
		}
	}
}

func separateDown(t *testing.T, s *clitest.Sandbox) {
	s.Run("--deployment=stub", "--up").Expect(0, "is still up")
	s.Run("--test-cmd=false").Expect(1)
	s.Run("--test-cmd=true").Expect(0, "an earlier command on this cluster failed")
	s.Run("--down").Expect(0)
	if got := s.Result("_artifacts"); got.ExitCode != 1 || len(got.Commands) != 4 ||
		!strings.Contains(s.Read("_artifacts/junit_specs.xml"), "<failure") {
		t.Errorf("the report of the cluster is %+v", got)
	}
	s.Run("--deployment=stub", "--up", "--down", "--test-cmd=true").Expect(0)
	if got := s.Result("_artifacts").ExitCode; got != 0 {
		t.Errorf("the report of the next cluster has the exit code %d", got)
	}
	s.Run("report", "_artifacts", "--dump=merged").Expect(1, "1 failed")
	s.AssertClean()
}

func matrix(t *testing.T, s *clitest.Sandbox) {
	script := s.Write("test.sh", `#!/bin/sh
[ "$MODE" = old ] && failure='<failure message="unknown field"/>'
echo "<testsuite><testcase name=\"steady\"/><testcase name=\"new field\">$failure</testcase></testsuite>" >"$ARTIFACTS/junit.xml"
echo "$MODE" >"$ARTIFACTS/response.txt"
`)
	s.Run("--deployment=stub", "--up", "--down", "--test-cmd="+script, "--matrix", "MODE=old,new").Expect(1, "fails only on MODE=old",
		"1 failed, 3 passed", "variants/MODE-old/response.txt")
	if junit := s.Read("_artifacts/junit_specs.xml"); !strings.Contains(junit, `tests="4" failures="1"`) ||
		!strings.Contains(junit, `new field [MODE=new]"`) {
		t.Errorf("the JUnit is %s", junit)
	}
	s.Run("report", "_artifacts", "--dump=merged").Expect(1, "fails only on MODE=old", "1 failed, 3 passed")

	s.Run("--deployment=stub", "--up", "--matrix", "MODE=old,new", "--dump=kept").Expect(0)
	s.Run("--test-cmd="+script, "--matrix", "MODE=old,new", "--dump=kept").Expect(1)
	s.Run("--test-cmd=true", "--matrix", "MODE=old,new", "--dump=kept").Expect(0)
	s.Run("--down", "--dump=kept").Expect(0)
	if got := s.Result("kept"); got.ExitCode != 1 || len(got.Specs) != 6 || got.Specs[1].Runs != 0 || len(got.Variants) != 2 ||
		got.Variants[0].Verdict != "failed" {
		t.Errorf("the report of the kept clusters is %+v", got)
	}
	s.Run("report", "kept", "--dump=merged").Expect(1, "1 failed, 5 passed")
	s.AssertClean()
}

func upload(t *testing.T, s *clitest.Sandbox) {
	server := buckettest.New(t)
	s.Env = append(s.Env, "STORAGE_EMULATOR_HOST="+server.URL)
	script := s.Write("test.sh", "#!/bin/sh\ncd \"$ARTIFACTS\" && mkdir .kube && touch .kube/config own.txt\n")
	s.Run("--deployment=stub", "--up", "--down", "--test-cmd="+script, "--upload=gs://"+buckettest.Bucket).Expect(0)
	if written := strings.Join(server.Written(), "\n"); strings.Contains(written, ".kube") ||
		!strings.Contains(written, "/artifacts/own.txt") {
		t.Errorf("the bucket got:\n%s", written)
	}
}
