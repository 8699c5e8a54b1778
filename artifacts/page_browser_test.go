//go:build browser

package artifacts_test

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

func TestBrowserSearchesAndFiltersSevenThousandSpecs(t *testing.T) {
	b := browse(t, start(t, t.TempDir(), "a").step("Test", events.Passed).specs(nil, manySpecs(7000, 100)...).finish())
	t.Logf("loading took %v of CPU", b.busy())
	b.want(`[$("h1").textContent, $("main section").id, $$("#failures article").length]`, "Failed,failures,25")
	b.want(`[$$("#timeline [data-spec]").length, $$("#timeline .lane").filter(l => l.textContent.startsWith("worker")).length]`, "7000,25")
	b.want(`$("#shown").textContent`, "7000 of 7000 specs match; 200 are shown")
	b.want(`$$("#list > details").findIndex(d => d.className == "passed")`, "70")
	b.want(`$("#more").click(), $$("#list > details").length`, "400")
	before := b.busy()
	b.eval(`enter("#search", "does")`)
	t.Logf("a search took %v of CPU", b.busy()-before)
	b.want(`enter("#search", "NUMBER-6999 does"), $("#shown").textContent`, "1 of 7000 specs match")
	b.want(`enter("#search", "failure-69"), $("#shown").textContent`, "1 of 7000 specs match")
	b.want(`enter("#search", ""), enter("#status", "failed"), enter("#owner", "sig-4"), $("#shown").textContent`, "23 of 7000 specs match")
	b.want(`enter("#label", "sig-5"), $$("#list > details").length`, "0")
	b.want(`$("[data-spec='6900']").click(), $("#list > details").open`, "true")
	b.want(`[$("#list pre").textContent, $("#list .rerun code").textContent.endsWith("number-6900$'")]`, "failure-6900,true")
	b.wantSelfContained()
}

func TestBrowserShowsHostileTextAsText(t *testing.T) {
	const text = `</script></pre>"'><img src=x onerror="window.hit=1"><script>window.hit=1</script><!--<script> {{.}} &amp;`
	r := start(t, t.TempDir(), "a").step(text, events.Failed).specs(nil, events.Test{
		ID: "1", Name: text, Labels: []string{text}, Owner: text, Location: text, Cluster: text, Status: events.Failed, Message: text, Output: text + "\x00\xff\x1b[31m",
		Log: "javascript:window.hit=1", Measurements: []events.Measurement{{Name: "group/" + text, Unit: text, Value: 1, Limit: 4}},
	})
	for _, e := range []events.Event{
		{Notice: text}, {Problem: &events.Problem{Class: events.TestFailure, Message: text}}, {Metadata: map[string]string{text: text}},
		{Cluster: &events.Cluster{Name: text, Deployment: text, Simulated: []string{text}, Kept: &events.Kept{Kubeconfig: text, Remove: text}}},
	} {
		r.Emit(e)
	}
	b := browse(t, r.finish())
	b.want(`$("#list > details").open = true`, "true")
	for _, place := range []string{"#failures .problem", "#failures h3 + p b", "#failures h3 ~ pre", "#list summary span + span", "#list pre", "#steps th", "#run dd:last-child"} {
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
		out, err := exec.Command("xmllint", "--nonet", "--xpath", totalsMatch, filepath.Join(dir, "junit_runner.xml"), filepath.Join(dir, "junit_specs.xml")).CombinedOutput()
		if err != nil || strings.Join(strings.Fields(string(out)), "") != "truetrue" {
			random.Fatalf("xmllint: %v\n%s", err, out)
		}
	})
}
