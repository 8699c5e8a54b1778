package release

import (
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/testutil/buckettest"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const build = "ci/logs/nightly/42/"

// withoutCluster returns the arguments of a whole run whose deployer does nothing.
func withoutCluster(s *clitest.Sandbox, test string, more ...string) []string {
	s.Write(s.Bin+"/kubetest-deployer-nothing", `#!/bin/sh
[ "$1" != up ] || echo yes > "$0.up"
[ "$1" != describe ] || echo '{"protocol": 1, "verbs": ["up", "down"], "kubeconfig": false}'
`)
	return append([]string{"--deployment=nothing", "--up", "--down", "--test-cmd=" + s.Write("test.sh", "#!/bin/sh\n"+test+"\n")}, more...)
}

func wentUp(s *clitest.Sandbox) bool { return s.Read(s.Bin+"/kubetest-deployer-nothing.up") != "" }

func uploading(t *testing.T, test string) (*clitest.Sandbox, *buckettest.Server, []string) {
	server := buckettest.New(t)
	s := clitest.New(t)
	s.Env = append(s.Env, "STORAGE_EMULATOR_HOST="+server.URL, "JOB_NAME=nightly", "BUILD_ID=42")
	return s, server, withoutCluster(s, test, "--upload=gs://"+buckettest.Bucket+"/ci")
}

func assertUploaded(t *testing.T, server *buckettest.Server, result string, exitCode int) {
	t.Helper()
	objects, order := server.Objects(), server.Written()
	var got struct {
		Passed   bool
		Result   string
		ExitCode int
	}
	for _, name := range []string{"finished.json", "artifacts/result.json"} {
		if err := json.Unmarshal(objects[build+name].Content, &got); err != nil {
			t.Fatalf("%s: %v; wrote %v", name, err, order)
		}
	}
	if got.Result != result || got.Passed != (exitCode == 0) || got.ExitCode != exitCode || order[len(order)-1] != build+"finished.json" {
		t.Errorf("got %+v; wrote %v", got, order)
	}
	for name, text := range map[string]string{
		build + "started.json": "timestamp", build + "build-log.txt": "TearDown",
		build + "artifacts/junit_runner.xml": `"TearDown"`, "ci/logs/nightly/latest-build.txt": "42",
	} {
		if content := string(objects[name].Content); !strings.Contains(content, text) {
			t.Errorf("%s lacks %q:\n%s", name, text, content)
		}
	}
}

func TestUploadThroughFaults(t *testing.T) {
	t.Parallel()
	s, server, args := uploading(t, `echo "token $DEPLOY_TOKEN"; exit 1`)
	s.Env = append(s.Env, "DEPLOY_TOKEN=c2VjcmV0LXZhbHVl")
	server.Inject(buckettest.FailFirst(buckettest.Unavailable, buckettest.Garbled))
	s.Run(args...).Expect(1, "gs://"+buckettest.Bucket+"/"+strings.TrimSuffix(build, "/"))
	assertUploaded(t, server, "FAILURE", 1)
	for name, object := range server.Objects() {
		if strings.Contains(string(object.Content), "c2VjcmV0LXZhbHVl") {
			t.Errorf("%s holds the token", name)
		}
	}
	for _, name := range []string{"started.json", "finished.json", "build-log.txt", "latest-build.txt"} {
		if s.Read("_artifacts/"+name) != "" {
			t.Errorf("%s is in the run directory", name)
		}
	}
	s.AssertClean()
}

func TestUploadOfAPass(t *testing.T) {
	t.Parallel()
	s, server, args := uploading(t, "true")
	s.Run(args...).Expect(0)
	assertUploaded(t, server, "SUCCESS", 0)
	if !wentUp(s) {
		t.Error("the deployer was not called")
	}
}

func TestUploadsOfOneBuildHideNoFailure(t *testing.T) {
	t.Parallel()
	s, server, args := uploading(t, "false")
	upload := args[len(args)-1]
	s.Run(slices.DeleteFunc(args, func(arg string) bool { return arg == "--down" })...).Expect(1)
	s.Run("--down", upload).Expect(0)
	s.Run(withoutCluster(s, "true", upload)...).Expect(0, "ci/logs/nightly-run-2/42")
	ended := func(build, result string) {
		if got := string(server.Objects()[build+"finished.json"].Content); !strings.Contains(got, result) {
			t.Errorf("%s did not end in %s:\n%s", build, result, got)
		}
	}
	ended(build, "FAILURE")
	ended("ci/logs/nightly-run-2/42/", "SUCCESS")
}

func TestUploadAfterAnInterrupt(t *testing.T) {
	t.Parallel()
	s, server, args := uploading(t, `echo yes > "$ARTIFACTS/running"; exec sleep 600`)
	p := s.Start(args...)
	p.Await("the test", func() bool { return s.Read("_artifacts/running") != "" })
	p.SignalGroup(syscall.SIGINT)
	p.Wait().Expect(130)
	assertUploaded(t, server, "ABORTED", 130)
	s.AssertClean()
}

func TestFailedUploadFailsTheRun(t *testing.T) {
	t.Parallel()
	s, server, args := uploading(t, "true")
	server.Inject(func(string, int) buckettest.Fault { return buckettest.Forbidden })
	s.Run(args...).Expect(3, "403")
	if result := s.Result("_artifacts"); result.ExitCode != 3 || s.Read("_artifacts/junit_runner.xml") == "" {
		t.Errorf("local result: %+v", result)
	}
}

func TestMissingCredentialsAreFoundBeforeUp(t *testing.T) {
	t.Parallel()
	s := clitest.New(t)
	// A named file is the only place where the SDK then looks; should that change, it stays on loopback.
	s.Env = append(s.Env, "STORAGE_EMULATOR_HOST=", "GOOGLE_APPLICATION_CREDENTIALS="+s.Path("absent.json"),
		"GCE_METADATA_HOST="+strings.TrimPrefix(buckettest.New(t).URL, "http://"))
	s.Run(withoutCluster(s, "true", "--upload=gs://"+buckettest.Bucket)...).Expect(3, "GOOGLE_APPLICATION_CREDENTIALS")
	if wentUp(s) {
		t.Error("the cluster was brought up")
	}
}
