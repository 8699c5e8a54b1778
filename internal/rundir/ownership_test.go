package rundir_test

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
)

func TestAProjectAsTheRunDirectoryKeepsItsFiles(t *testing.T) {
	for _, reopened := range []bool{false, true} {
		dir := t.TempDir()
		for _, name := range []string{"go.mod", "src/db.yaml", "logs/app.log", "junit_unit.xml"} {
			write(t, dir, name, "before")
		}
		r := start(t, dir, "a")
		users := []string{"src/db.yaml", "src/new.yaml", "new.txt", "logs/app.log", "logs/app-2.log", "junit_unit.xml",
			"src/testdata/junit.xml"}
		own := []string{"logs/cluster/node.log", "out/junit.xml"}
		if reopened {
			crashed := read(t, dir, "logs/.before")
			must(t, r.Close())
			write(t, dir, "logs/.before", crashed)
			d, err := rundir.Reopen(t.Context(), dir, "a", rundir.Options{Redactor: rundir.NewRedactor([]string{"TOKEN=" + secret}, nil)})
			must(t, err)
			r = run{d, t}
		}
		for _, name := range slices.Concat(users, own) {
			write(t, dir, name, secret)
		}
		must(t, r.RedactFiles(t.Context()))
		published, err := r.Publishable(t.Context())
		must(t, err)
		r.finish()
		start(t, dir, "b").finish()
		for _, name := range users {
			if got := read(t, dir, name); got != secret || slices.Contains(published, name) {
				t.Errorf("the user's %s is now %q, and these are published: %q", name, got, published)
			}
		}
		contains(t, read(t, dir, "previous/1/logs/cluster/node.log")+read(t, dir, "previous/1/out/junit.xml.old"), mask+mask)
	}
}

func TestAFileOfTheUsersIsNotReplacedByAReport(t *testing.T) {
	for _, name := range []string{"report.html", "result.json", "events.jsonl", "metadata.json"} {
		dir := t.TempDir()
		write(t, dir, "go.mod", "module a")
		write(t, dir, name, `{"mine":true}`+"\n")
		r := start(t, dir, "a")
		if r.finish() != filepath.Join(dir, "run-2") || read(t, dir, name) != `{"mine":true}`+"\n" {
			t.Errorf("beside the user's %s, the run wrote to %s", name, r.Path())
		}
		contains(t, r.Diverted(), name+" is not a run's")
	}
}

func TestWhatATestWritesAgainIsRedactedAgain(t *testing.T) {
	dir := t.TempDir()
	for _, writes := range []bool{true, false, true} {
		r := start(t, dir, "a")
		if writes {
			write(t, dir, "own.txt", secret)
		}
		must(t, r.RedactFiles(t.Context()))
		contains(t, read(t, r.finish(), "own.txt"), mask)
	}
}

func TestAnEarlierRunsJUnitIsFoundUnderAnyName(t *testing.T) {
	dir := t.TempDir()
	r := start(t, dir, "a")
	write(t, dir, "res/TEST-a.xml", `<?xml version="1.0" encoding="ISO-8859-1"?><!-- c --><testsuites/>`)
	write(t, dir, "res/pom.xml", `<project/>`)
	r.finish()
	start(t, dir, "b").finish()
	if got := files(t, dir); got["res/TEST-a.xml"] != "" || got["previous/1/res/TEST-a.xml.old"] == "" || got["res/pom.xml"] == "" {
		t.Error("the report stayed, or the other file moved")
	}
}

func TestAReadOnlyLogDirectoryStopsNothing(t *testing.T) {
	dir := t.TempDir()
	r := start(t, dir, "a")
	write(t, dir, "logs/ro/inner/a.log", secret)
	for _, name := range []string{"logs/ro/inner", "logs/ro"} {
		must(t, os.Chmod(filepath.Join(dir, name), 0o555))
	}
	must(t, r.RedactFiles(t.Context()))
	r.finish()
	start(t, dir, "b").finish()
	contains(t, read(t, dir, "previous/1/logs/ro/inner/a.log"), mask)
	if _, err := os.Stat(filepath.Join(dir, "logs/ro")); err == nil {
		t.Error("the emptied directory stayed")
	}
}

func TestRedactionKeepsNamesResultsAndSyntax(t *testing.T) {
	dir := t.TempDir()
	r := claim(t, dir, rundir.Options{Redactor: rundir.NewRedactor([]string{"A_PASSWORD=postgres", "B_PASSWORD=failure",
		"PIN_SECRET=123456", "TOKEN=r4nd0m-s3cr3t"}, nil)})
	r.Emit(events.Event{Run: &events.Run{Schema: events.Schema, ID: "a",
		Rerun: []string{"kubetest", "--suite=./postgres", "--option=password=postgres"}}})
	r.specs(nil, events.Test{ID: "1", Name: "reaches postgres", Status: events.Failed, Message: "postgres is wrong"},
		events.Test{ID: "2", Name: "logs in with r4nd0m-s3cr3t", Status: events.Passed})
	write(t, dir, "a.yaml", "postgres:\n  image: postgres:16\n  list: [postgres, \"postgres\"]\n")
	write(t, dir, "a.json", `{"postgres": "a\npostgres", "pin": 123456, "took": 91234567}`)
	write(t, dir, "junit_a.xml", `<testsuite><testcase name="reaches postgres">`+
		`<failure message="postgres">postgres<![CDATA[postgres]>]]></failure></testcase></testsuite>`)
	must(t, r.RedactFiles(t.Context()))
	r.finish()

	var parsed map[string]any
	for name, want := range map[string]string{
		"a.yaml": "postgres:\n  image: REDACTED:16\n  list: [REDACTED, \"REDACTED\"]\n",
		"a.json": `{"postgres": "a\n[REDACTED]", "pin": "[REDACTED]", "took": 91234567}`,
		"junit_a.xml": `<testsuite><testcase name="reaches postgres">` +
			`<failure message="[REDACTED]">[REDACTED]<![CDATA[[REDACTED]] >]]></failure></testcase></testsuite>`,
	} {
		if got := read(t, dir, name); got != want {
			t.Errorf("%s is\n%s\nwant\n%s", name, got, want)
		}
	}
	must(t, yaml.Unmarshal([]byte(read(t, dir, "a.yaml")), &parsed))
	must(t, json.Unmarshal([]byte(read(t, dir, "a.json")), &parsed))
	must(t, xml.Unmarshal([]byte(read(t, dir, "junit_a.xml")), &struct{}{}))
	contains(t, read(t, dir, "result.json"), `"name": "reaches postgres"`, `"[REDACTED] is wrong"`, `"name": "logs in with [REDACTED]"`,
		`"--suite=./postgres"`, `"--option=password=[REDACTED]"`)
}

func TestCommonKindsOfSecretAreHidden(t *testing.T) {
	const value = "madeup4711secret"
	for _, variable := range []string{
		`DOCKER_AUTH_CONFIG={"auths":{"r":{"auth":"` + value + `"}}}`,
		`REGISTRIES={"auths":{"r":{"auth":"` + b64("me:"+value) + `"}}}`,
		"AZURE_STORAGE_CONNECTION_STRING=AccountName=a;AccountKey=" + value,
		"SLACK_WEBHOOK_URL=https://hooks.example/services/T0/B0/" + value,
		"DB_DSN=root:" + value + "@tcp(db)/x",
		"PG=host=db password=" + value + " user=a",
		"JDBC=jdbc:postgresql://db/x?user=a&password=" + value,
		"SENTRY_DSN=https://" + value + "@sentry.example/1",
		"BLOB=https://a.example/b?sv=1&sig=" + value,
		"KUBECONFIG_B64=" + value,
		"KUBE_CONFIG_DATA=" + b64("users:\n- user:\n    token: "+value+"\n"),
		"SESSION_COOKIE=" + value,
	} {
		if got := rundir.NewRedactor([]string{variable}, nil).String("a " + value + " b"); got != "a "+mask+" b" {
			t.Errorf("with %s: %s", variable, got)
		}
	}
	const ordinary = "https://webhook.default.svc/validate-apps-v1 /home/me/.kube/config sslmode=disable"
	if got := rundir.NewRedactor([]string{"WEBHOOK_URL=" + strings.Fields(ordinary)[0], "KUBECONFIG=/home/me/.kube/config",
		"DSN=sslmode=disable"}, nil).String(ordinary); got != ordinary {
		t.Errorf("got %s", got)
	}
}

func TestAFailedTestLinksToTheFilesOfItsTime(t *testing.T) {
	r := start(t, t.TempDir(), "a")
	began := time.Now().Add(-time.Hour)
	for name, after := range map[string]time.Duration{"before.txt": -time.Minute, "shots/during it.png": time.Second,
		"after.txt": time.Minute} {
		write(t, r.Path(), name, "\x00\x01\x02\x03")
		must(t, os.Chtimes(filepath.Join(r.Path(), name), time.Time{}, began.Add(after)))
	}
	r.specs(nil, events.Test{ID: "1", Name: "a", Status: events.Failed, Started: began, Seconds: 2})
	must(t, r.RedactFiles(t.Context()))
	contains(t, read(t, r.finish(), "report.html"), `<p class="facts files"><a href="./shots/during%20it.png">shots/during it.png</a></p>`)
	out := t.TempDir()
	if copied := merge(t, out, r.Path()).Specs[0].Evidence.Files; len(copied) != 1 || filepath.Ext(copied[0]) != ".png" ||
		read(t, out, copied[0]) != "\x00\x01\x02\x03" {
		t.Errorf("a merged report has the files %q", copied)
	}
}

func TestSpyglassGetsAFlakeAsAFailureAndAPass(t *testing.T) {
	for spyglass, want := range map[bool]string{false: `tests="1" failures="0"`, true: `tests="2" failures="1"`} {
		r := claim(t, t.TempDir(), rundir.Options{Spyglass: spyglass})
		r.Emit(events.Event{Simulation: &events.Simulation{Simulated: []events.Container{{Pod: "default/web", Message: "was simulated"}}}})
		contains(t, read(t, r.specs(nil, spec("a", events.Flaky)).finish(), "junit_specs.xml"), want, "<flakyFailure",
			`name="simulated-container" value="default/web: was simulated"`)
	}
}
