package gcs

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/testutil/buckettest"
)

func emulated(t *testing.T) (*buckettest.Server, bucket.Store, bucket.URL) {
	server := buckettest.New(t)
	t.Setenv("STORAGE_EMULATOR_HOST", server.URL)
	return server, newStore(time.Millisecond, 300*time.Millisecond), bucket.URL{Bucket: buckettest.Bucket, Path: "ci"}
}

func runWith(t *testing.T, files map[string]string) bucket.Run {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	list := func(context.Context) ([]string, error) { return slices.Sorted(maps.Keys(files)), nil }
	return bucket.Run{ID: "a", Dir: dir, Files: list, Job: bucket.Job{Name: "e2e", BuildID: "7"},
		Started: time.Unix(100, 0), Finished: time.Unix(160, 0), Result: bucket.Success}
}

func TestUploadSurvivesEveryFault(t *testing.T) {
	server, store, target := emulated(t)
	server.Inject(buckettest.FailFirst(buckettest.Stall, buckettest.Unavailable,
		buckettest.Reset, buckettest.LostAnswer, buckettest.Garbled))
	type file struct{ Content, Type string }
	const text = "text/plain; charset=utf-8"
	artifacts := map[string]file{
		"junit_runner.xml":    {"<testsuites/>", "application/xml"},
		"report.html":         {"<p>", "text/html; charset=utf-8"},
		"result.json":         {"{}", "application/json"},
		"logs/empty.log":      {"", text},
		"logs/large.log":      {strings.Repeat("line\n", 1<<18), text},
		"logs/a b#c?d%/é":     {"<html><body>printed by a test", text},
		"logs/journal.tar.gz": {"\x1f\x8b\x08", "application/gzip"},
	}
	contents, want := map[string]string{}, map[string]file{
		"ci/logs/e2e/latest-build.txt": {"7", text},
		"ci/logs/e2e/7/build-log.txt":  {"console\n", text},
		"ci/logs/e2e/7/started.json":   {`{"timestamp":100,"kubetest-run":"a"}`, "application/json"},
		"ci/logs/e2e/7/finished.json": {`{"timestamp":160,"passed":true,"result":"SUCCESS","revision":"v1","metadata":{"revision":"v1"}}`,
			"application/json"},
	}
	for name, f := range artifacts {
		contents[name], want["ci/logs/e2e/7/artifacts/"+name] = f.Content, f
	}
	run, outside := runWith(t, contents), runWith(t, map[string]string{"console": "console\n"}).Dir
	run.Transcript, run.Metadata = filepath.Join(outside, "console"), map[string]string{"revision": "v1"}

	where, err := bucket.Upload(t.Context(), store, target, run)
	if err != nil || where.String() != "gs://test-bucket/ci/logs/e2e/7" {
		t.Fatalf("Upload = %v, %v", where, err)
	}
	got := map[string]file{}
	for name, object := range server.Objects() {
		content := string(object.Content)
		if strings.HasSuffix(name, ".json") {
			content = strings.Join(strings.Fields(content), "")
		}
		got[name] = file{content, object.ContentType}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("bucket (-want +got):\n%.3000s", diff)
	}
	if order := server.Written(); !strings.HasSuffix(order[0], "/started.json") ||
		!strings.HasSuffix(order[len(order)-1], "/finished.json") {
		t.Errorf("order of writes: %v", order)
	}
	if _, err := os.Stat(filepath.Join(run.Dir, "finished.json")); err == nil {
		t.Error("finished.json was written into the run directory")
	}
}

func TestRunsOfOneBuildReplaceOnlyTheirOwnFiles(t *testing.T) {
	server, store, target := emulated(t)
	if err := bucket.PutText(t.Context(), store, target.Join("logs/e2e/7/started.json"), `{"timestamp": 1}`); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ id, text, job string }{
		{"a", "first", "e2e"}, {"b", "second", "e2e-run-2"}, {"c", "third", "e2e-run-3"}, {"b", "second again", "e2e-run-2"},
	} {
		run := runWith(t, map[string]string{"log": c.text})
		run.ID = c.id
		if where, err := bucket.Upload(t.Context(), store, target, run); err != nil || where.Path != "ci/logs/"+c.job+"/7" {
			t.Fatalf("%s went to %v: %v", c.text, where, err)
		}
	}
	for job, want := range map[string]string{"e2e": "first", "e2e-run-2": "second again", "e2e-run-3": "third"} {
		if got := string(server.Objects()["ci/logs/"+job+"/7/artifacts/log"].Content); got != want {
			t.Errorf("%s has %q, want %q", job, got, want)
		}
	}
}

func TestLayouts(t *testing.T) {
	for name, c := range map[string]struct {
		env   map[string]string
		build string
		rest  []string
	}{
		"outside Prow": {nil, "logs/kubetest/100000000", []string{"logs/kubetest/latest-build.txt"}},
		"odd names": {map[string]string{"JOB_NAME": "../a/b\n", "BUILD_NUMBER": ".."},
			"logs/.._a_b%0A/_..", []string{"logs/.._a_b%0A/latest-build.txt"}},
		"batch": {map[string]string{"JOB_TYPE": "batch", "JOB_NAME": "j", "BUILD_ID": "7"},
			"pr-logs/pull/batch/j/7", []string{"pr-logs/directory/j/latest-build.txt"}},
		"presubmit": {
			map[string]string{"JOB_TYPE": "presubmit", "JOB_NAME": "j", "BUILD_ID": "7", "REPO_OWNER": "o",
				"REPO_NAME": "r", "PULL_NUMBER": "12", "PULL_REFS": "main:a,12:b"},
			"pr-logs/pull/o_r/12/j/7",
			[]string{"pr-logs/directory/j/7.txt", "pr-logs/directory/j/latest-build.txt", "pr-logs/pull/o_r/12/j/latest-build.txt"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server, store, _ := emulated(t)
			run := runWith(t, nil)
			var err error
			if run.Job, err = bucket.JobFromEnv(func(name string) string { return c.env[name] }); err != nil {
				t.Fatal(err)
			}
			if _, err := bucket.Upload(t.Context(), store, bucket.URL{Bucket: buckettest.Bucket}, run); err != nil {
				t.Fatal(err)
			}
			objects := server.Objects()
			want := slices.Sorted(slices.Values(append(c.rest, c.build+"/started.json",
				c.build+"/finished.json", c.build+"/build-log.txt")))
			if diff := cmp.Diff(want, slices.Sorted(maps.Keys(objects))); diff != "" {
				t.Fatal(diff)
			}
			if name != "presubmit" {
				return
			}
			if link, to := objects[c.rest[0]], "gs://test-bucket/"+c.build; string(link.Content) != to || link.Metadata["link"] != to {
				t.Errorf("link = %q, %v", link.Content, link.Metadata)
			}
			var started struct {
				Pull  string
				Repos map[string]string
			}
			if err := json.Unmarshal(objects[c.build+"/started.json"].Content, &started); err != nil ||
				started.Pull != "12" || started.Repos["o/r"] != "main:a,12:b" {
				t.Errorf("started.json = %+v, %v", started, err)
			}
		})
	}
}

func TestIncompleteUploadIsNotFinished(t *testing.T) {
	for fault, want := range map[buckettest.Fault]string{buckettest.Forbidden: "403",
		buckettest.Unavailable: "gave up after 10", buckettest.Garbled: "gave up after 10"} {
		server, store, target := emulated(t)
		server.Inject(func(object string, _ int) buckettest.Fault {
			if strings.HasSuffix(object, "/a.log") {
				return fault
			}
			return buckettest.None
		})
		run := runWith(t, map[string]string{"a.log": "a", "z/b.log": "b"})
		_, err := bucket.Upload(t.Context(), store, target, run)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "1 of 2 files") ||
			!strings.Contains(err.Error(), run.Dir) {
			t.Errorf("fault %d: %v", fault, err)
		}
		objects := server.Objects()
		if _, ok := objects["ci/logs/e2e/7/finished.json"]; ok || string(objects["ci/logs/e2e/7/artifacts/z/b.log"].Content) != "b" {
			t.Errorf("fault %d: wrote %v", fault, server.Written())
		}
	}
}

func TestUploadEndsWithItsBudget(t *testing.T) {
	server, _, target := emulated(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	spent := errors.New("budget spent")
	server.Inject(func(string, int) buckettest.Fault { cancel(spent); return buckettest.Stall })
	if _, err := bucket.Upload(ctx, newStore(time.Hour, time.Hour), target, runWith(t, nil)); !errors.Is(err, spent) {
		t.Errorf("Upload = %v", err)
	}
}

func TestOpen(t *testing.T) {
	server, store, target := emulated(t)
	if err := errors.Join(store.Ready(t.Context()), bucket.PutText(t.Context(), store, target, "v1")); err != nil {
		t.Fatal(err)
	}
	server.Inject(buckettest.FailFirst(buckettest.Stall, buckettest.Unavailable, buckettest.Reset))
	content, size, err := store.Open(t.Context(), target)
	if err != nil {
		t.Fatal(err)
	}
	defer content.Close()
	if data, err := io.ReadAll(content); string(data) != "v1" || size != 2 || err != nil {
		t.Errorf("read %q of size %d, %v", data, size, err)
	}
	if _, _, err := store.Open(t.Context(), target.Join("absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent object: %v", err)
	}
}

func TestList(t *testing.T) {
	server, store, target := emulated(t)
	for _, name := range []string{"e2e/7/finished.json", "e2e/7/artifacts/result.json",
		"e2e/10/started.json", "e2e/latest.txt", "e2e2/1/a"} {
		if err := bucket.PutText(t.Context(), store, target.Join(name), "x"); err != nil {
			t.Fatal(err)
		}
	}
	server.Inject(buckettest.FailFirst(buckettest.Unavailable, buckettest.Reset))
	for dir, want := range map[string][]string{"": {"ci/"}, "ci/e2e": {"10/", "7/", "latest.txt"}, "ci/absent": nil} {
		got, err := store.List(t.Context(), bucket.URL{Bucket: buckettest.Bucket, Path: dir})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("List(%q) = %q, %v; want %q", dir, got, err, want)
		}
	}
	if _, err := store.List(t.Context(), bucket.URL{Bucket: "absent"}); err == nil || strings.Contains(err.Error(), "gave up") {
		t.Errorf("listing an absent bucket: %v", err)
	}
}

func TestADownloadIsHeldToItsChecksum(t *testing.T) {
	for content, intact := range map[string]bool{"123456789": true, "123456780": false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Goog-Hash", "crc32c=4waSgw==,md5=JfnnlDI7RTiF9RgfG2JNCw==")
			_, _ = io.WriteString(w, content)
		}))
		defer server.Close()
		t.Setenv("STORAGE_EMULATOR_HOST", server.Listener.Addr().String())
		body, _, err := New().Open(t.Context(), bucket.URL{Bucket: "b", Path: "o"})
		if err != nil {
			t.Fatal(err)
		}
		defer body.Close()
		if _, err := io.ReadAll(body); (err == nil) != intact {
			t.Errorf("reading %s: %v", content, err)
		}
	}
}
