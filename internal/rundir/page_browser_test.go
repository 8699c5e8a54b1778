//go:build browser

package rundir_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubetest/kubetest/artifacts/events"
)

func (b *browser) wantSelfContained() {
	b.t.Helper()
	requests := slices.DeleteFunc(b.requests, func(url string) bool { return strings.HasPrefix(url, "data:") })
	if len(requests) != 1 || len(b.faults) > 0 {
		b.t.Errorf("the page asked for %q, and had the faults %s", requests, b.faults)
	}
}

func TestBrowserSearchesAndFiltersSevenThousandTests(t *testing.T) {
	b := browse(t, start(t, t.TempDir(), "a").step("Test", events.Passed).specs(nil, manySpecs(7000, 100)...).finish())
	t.Logf("loading took %v of CPU", b.busy())
	b.want(`[$("h1").textContent, $("main section").id, $$("#failures article").length]`, "Failed,failures,25")
	b.want(`[$$("#timeline [data-test]").length, $$("#timeline .lane").filter(l => l.textContent.startsWith("worker")).length]`, "7000,25")
	b.want(`$("#shown").textContent`, "7000 of 7000 tests match; 200 are shown")
	b.want(`$$("#list > details").findIndex(d => d.className == "passed")`, "70")
	b.want(`$("#more").click(), $$("#list > details").length`, "400")
	before := b.busy()
	b.eval(`enter("#search", "does")`)
	t.Logf("a search took %v of CPU", b.busy()-before)
	b.want(`enter("#search", "NUMBER-6999 does"), $("#shown").textContent`, "1 of 7000 tests match")
	b.want(`enter("#search", "failure-69"), $("#shown").textContent`, "1 of 7000 tests match")
	b.want(`enter("#search", ""), enter("#status", "failed"), enter("#owner", "sig-4"), $("#shown").textContent`, "23 of 7000 tests match")
	b.want(`enter("#label", "sig-5"), $$("#list > details").length`, "0")
	b.navigate(`$("[data-test='test-6999']").click()`)
	b.want(`[$("#test-6999").open, seen($("#test-6999"))]`, "true,true")
	b.navigate(`$("[data-test='test-6900']").click()`)
	b.want(`[$("#test-6900 pre").textContent, $("#test-6900 .rerun code").textContent.endsWith("number-6900$'")]`, "failure-6900,true")
	b.wantSelfContained()
}

func TestBrowserShowsHostileTextAsText(t *testing.T) {
	const text = `</script></pre>"'><img src=x onerror="window.hit=1"><script>window.hit=1</script><!--<script> {{.}} &amp;`
	r := start(t, t.TempDir(), "a").step(text, events.Failed).specs(nil, events.Test{
		ID: "1", Name: text, Labels: []string{text}, Owner: text, Location: text, Cluster: text, Status: events.Failed, Message: text,
		Output: text + "\x00\xff\x1b[31m",
		Log:    "javascript:window.hit=1", Measurements: []events.Measurement{{Name: "group/" + text, Unit: text, Value: 1, Limit: 4}},
	})
	for _, e := range []events.Event{
		{Notice: text}, {Problem: &events.Problem{Class: events.TestFailure, Message: text}}, {Metadata: map[string]string{text: text}},
		{Cluster: &events.Cluster{Name: text, Deployment: text, Simulated: []string{text},
			Kept: &events.Kept{Kubeconfig: text, Remove: text}}},
	} {
		r.Emit(e)
	}
	b := browse(t, r.finish())
	b.want(`$("#list > details").open = true`, "true")
	for _, place := range []string{
		"#failures .problem", "#test-1 .facts b", "#test-1 pre", "#list .name", "#list pre", "#steps th", "#run dd:last-child",
		".failed-step q",
	} {
		b.want(`$("`+place+`").textContent`, text)
	}
	b.want(`$("#list details details pre").textContent`, text+`\x00`+"\ufffd")
	b.want(`[window.hit, $$("img").length, $$("script").length, $$("a").every(a => a.protocol == "file:")]`, ",0,2,true")
	b.want(`$("header a[href='#run']").textContent`, "partly simulated")
	b.want(`[$(".gauge i").style.width, $(".gauge u").style.left]`, "25%,100%")
	b.wantSelfContained()
}

func TestAnIndependentParserAcceptsTheJUnit(t *testing.T) {
	rapid.Check(t, func(random *rapid.T) {
		dir, _ := hostileRun(t, random)
		const totalsMatch = "/testsuites/@tests = count(//testcase) and /testsuites/@failures = count(//failure)"
		out, err := exec.Command("xmllint", "--nonet", "--xpath", totalsMatch, filepath.Join(dir, "junit_runner.xml"),
			filepath.Join(dir, "junit_specs.xml")).CombinedOutput()
		if err != nil || strings.Join(strings.Fields(string(out)), "") != "truetrue" {
			random.Fatalf("xmllint: %v\n%s", err, out)
		}
	})
}

func TestBrowserShowsTheGridOfAMatrix(t *testing.T) {
	b := browse(t, matrixRun(t))
	b.want(`$$("#variants thead .badge").map(b => b.textContent)`, "failed,passed,not tested,not tested")
	b.want(`$$("#variants tbody tr").map(r => r.cells[0].textContent).join("|")`,
		"new field fails only on extract=v1.32.3|shaky flaky on extract=v1.33.4|steady")
	b.want(`$$("#variants tbody tr:last-child td").map(d => d.textContent)`, "passed,passed,not-run,not planned")
	b.navigate(`$("#variants a.failed").click()`)
	b.want(`[location.hash, $(":target .tag").textContent]`, "#test-b,extract=v1.32.3")
	b.want(`enter("#search", ""), enter("#variant", "extract=v1.33.4"), $("#shown").textContent`, "3 of 7 tests match")
	b.want(`[$("#step").hidden, $$("#steps .tag").length]`, "true,3")
	b.wantSelfContained()
}

func TestBrowserShowsWhyATestFailed(t *testing.T) {
	const hostile = `<img src=x onerror="window.hit=1">`
	dir := t.TempDir()
	onCluster(t, dir, "up", "one").finish()
	r := onCluster(t, dir, "test", "one")
	write(t, dir, "shot.png", "a picture")
	found := events.Evidence{
		Pods:     []events.UnreadyPod{{Pod: "shop/web", Reason: "CrashLoopBackOff", Message: hostile}},
		Warnings: []events.Warning{{Object: "Pod shop/web", Reason: "BackOff", Message: hostile, Count: 3}},
		Logs:     []events.LogTail{{Pod: "shop/web", Container: "main", Text: hostile + "\n"}},
		Files:    []string{"shot.png", "../outside"},
	}
	for _, test := range []events.Test{
		{ID: "1", Step: "e2e", Package: "example.com/a", Name: "TestScale", Status: events.Failed, Seed: 1<<60 + 1},
		{ID: "1", Step: "smoke", Package: "example.com/b", Name: "TestScale", Status: events.Passed},
	} {
		r.Emit(events.Event{Plan: &events.Plan{Specs: []events.Test{test}}})
		r.Emit(events.Event{Spec: &test})
		found.Test = new(test.Key())
		r.Emit(events.Event{Evidence: &found})
	}
	r.step("apply", events.Failed).Emit(events.Event{Evidence: &events.Evidence{Step: "apply", Pods: found.Pods}})
	container := []events.Container{{Pod: "shop/db", Message: hostile}}
	r.Emit(events.Event{Simulation: &events.Simulation{Waiting: container, Simulated: container, MoreSimulated: 4}})

	b := browse(t, r.finish())
	b.want(`$("#list > details").open = true`, "true")
	for _, place := range []string{"#failures #waiting + article", "#list"} {
		b.want(`$$("`+place+` .pods li > *").map(c => c.textContent)`, "shop/web,CrashLoopBackOff,"+hostile)
		b.want(`$("`+place+` .warnings b + span").textContent`, hostile+" (3 times)")
		b.want(`$("`+place+` .log").textContent`, "Log of shop/web, container main"+hostile)
		b.want(`$$("`+place+` .files a").map(a => a.getAttribute("href"))`, "./shot.png")
		b.want(`["seed 1152921504606846977", "e2e · example.com/a"].map(text => $("`+place+`").textContent.includes(text))`, "true,true")
	}
	b.want(`$(".failed-step .pods b").textContent`, "CrashLoopBackOff")
	b.want(`[$("#waiting li").textContent, $("#simulated li:last-child").textContent]`, "shop/db: "+hostile+",and 4 more containers")
	b.want(`$$("#commands li").map(l => l.textContent)`, "exit 0 kubetest --up,exit 3 kubetest --test")
	b.want(`enter("#step", "smoke"), $("#list .facts").textContent`, "smoke · example.com/b")
	b.want(`[window.hit, $$("img").length]`, ",0")
	b.wantSelfContained()
}
