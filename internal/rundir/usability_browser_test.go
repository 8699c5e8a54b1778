//go:build browser

package rundir_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/history"
	"github.com/kubetest/kubetest/internal/rundir"
)

// shopMatrix has 30 tests in three variants. In the second, test 7 failed twice, and test 8 passed on a retry.
func shopMatrix(t *testing.T) (dir, variantDir string) {
	names := []string{"extract=v1.32.3", "extract=v1.33.4", "extract=v1.34.3"}
	parent := claim(t, t.TempDir(), rundir.Options{})
	parent.Emit(events.Event{Run: &events.Run{Schema: events.Schema, ID: "parent", Tests: true, Matrix: names}})
	for i, name := range names {
		r := variant(t, parent.VariantDir(name), name, strings.TrimPrefix(name, "extract="), names...)
		r.Emit(events.Event{Step: &events.Step{Name: "Up", Status: events.Passed, Log: r.log("Up", "")}})
		var tests []events.Test
		for n := range 30 {
			name := fmt.Sprintf("TestCheckoutSurvivesARestartOfTheDatabase/case_%d", n)
			tests = append(tests, events.Test{ID: fmt.Sprint("id:", n), Name: name, Owner: "team-shop", Status: events.Passed})
		}
		step := events.Step{Name: "Test", Status: events.Passed, Log: r.log("Test", "output")}
		if i == 1 {
			step.Status, step.Class, step.Message = events.Failed, events.TestFailure, "1 of 30 tests failed"
			first := events.Try{Status: events.Failed, Message: "the order was lost", Output: "dialling", Log: r.log("first", "text")}
			tests[7].Status, tests[7].Message = events.Failed, first.Message
			tests[7].Tries = []events.Try{first, {Status: events.Failed, Message: "namespace shop already exists"}}
			tests[8].Status, tests[8].Tries = events.Flaky, []events.Try{first, {Status: events.Passed}}
			const pod = "shop-system-4f7k2/postgres-primary-7c9d8b6f5d-x2k9q"
			long := strings.Repeat("Something went wrong. ", 6)
			tests[7].Evidence = &events.Evidence{
				Pods:     []events.UnreadyPod{{Pod: pod, Reason: "CrashLoopBackOff", Message: long}},
				Warnings: []events.Warning{{Object: "Pod " + pod, Reason: "FailedScheduling", Message: long + "No node fits."}},
				Logs:     []events.LogTail{{Pod: pod, Container: "db", Text: "FATAL: disk-quota\n", File: r.log("db", "all of it")}},
			}
		}
		r.specs(nil, tests...).Emit(events.Event{Step: &step})
		r.finish()
	}
	parent.MergeVariants(nil)
	return parent.finish(), parent.VariantDir(names[1])
}

func TestBrowserUsesThePageAtBothWidths(t *testing.T) {
	dir, variantDir := shopMatrix(t)
	b := browse(t, dir)
	const state = `[location.hash, $("#search").value, $("#status").value, $$("#list > details").length]`

	b.atBothWidths("address of a failure", dir, "report.html#test-id:7", func() {
		b.want(`[seen(document.activeElement), document.activeElement.matches("article.failed")]`, "true,true")
		b.want(`decodeURIComponent($("article.failed .address").hash)`, "#test-id:7")
		b.want(`$$("article.failed .try b, article.failed .body > pre").map(e => e.textContent)`,
			"Attempt 1 failed,the order was lost,Attempt 2 failed,namespace shop already exists")
		b.want(`$$("article.flaky .try b").map(e => e.textContent)`, "Attempt 1 failed,Attempt 2 passed")
		// No name or reason takes more than three lines of 21 px.
		b.want(`$$(":is(.pods, .warnings) li > :not(:last-child)").filter(e => e.getBoundingClientRect().height > 63).length`, "0")
	})
	b.atBothWidths("address of a pass", variantDir, "report.html#test-id:29", func() {
		b.want(`[seen($("#list [open]")), $("#list [open] .name").textContent.includes("case_29")]`, "true,true")
		b.want(`$$("#list .name").every(e => e.offsetWidth > 300)`, "true")
		b.want(`["[open]", "> :not([open])"].map(s => getComputedStyle($("#list " + s + " summary"), "::before").content[1])`, "▾,▸")
	})
	b.atBothWidths("back", dir, "report.html#specs?status=passed", func() {
		b.want(state, "#specs?status=passed,,passed,88")
		b.eval(`$("#search").focus()`)
		b.press("e", "_", "2", "9")
		b.want(state, "#specs?search=e_29&status=passed,e_29,passed,3")
		b.navigate(`$("#variants a.passed").click()`)
		b.want(state, "#test-id%3A7~1,,,90")
		b.want(`seen($("#list [open]"))`, "true")
		b.navigate(`history.back()`)
		b.want(state, "#specs?search=e_29&status=passed,e_29,passed,3")
		b.navigate(`history.back()`)
		b.want(state, "#specs?status=passed,,passed,88")
	})
	b.atBothWidths("search", dir, "report.html", func() {
		for words, want := range map[string]string{
			"already exists": "1", "order lost": "2", "crashloopbackoff": "1",
			"fits": "1", "disk-quota": "1", "flaky": "1", "dialling": "2",
		} {
			b.want(`enter("#search", "`+words+`"), $$("#list > details").length`, want)
		}
	})
	b.atBothWidths("grid", dir, "report.html", func() {
		b.want(`$$("#variants tbody tr:first-child a").map(seen)`, "true,true,true")
		b.eval(`$("#variants a").focus()`)
		b.press("End")
		for range 29 {
			b.press("ArrowUp")
			b.want(`seen(document.activeElement)`, "true")
		}
		b.press("ArrowLeft")
		b.want(`document.activeElement.hash`, "#test-id%3A7")
		b.want(`$$("#variants a").filter(a => a.tabIndex == 0).length`, "1")
	})
	b.atBothWidths("tab", dir, "report.html", func() {
		b.eval(`$("#variants a").focus()`)
		b.press("Tab")
		b.want(`document.activeElement.closest("section").id`, "failures")
	})
	b.atBothWidths("step and copy", dir, "report.html", func() {
		b.want(`[$$("#failures .badge.failed, #failures article.failed").length, $(".failed-step h3").textContent]`,
			"1,The step Test failed extract=v1.33.4")
		const change = `await new Promise(done => new MutationObserver(done).observe($(".rerun button"), {childList: true}))`
		b.want(`$(".rerun button").click(), `+change+`, /^(Copied|Selected)$/.test($(".rerun button").textContent)`, "true")
		const reset = `$(".rerun button").textContent == "Copy rerun command"`
		b.want(reset+` || (`+change+`, `+reset+`)`, "true")
		b.eval(`$(".failed-step").scrollIntoView({block: "center"})`)
	})
	for name, dir := range map[string]string{"links of a matrix": dir, "links of a variant": variantDir} {
		b.atBothWidths(name, dir, "report.html", func() {
			links := b.eval(`$$("a").map(a => a.getAttribute("href")).filter(to => to[0] != "#").join(" ")`)
			contains(b.t, links, "Test.log", "first.log", "db.log")
			for link := range strings.FieldsSeq(links) {
				if info, err := fs.Stat(os.DirFS(dir), strings.TrimPrefix(link, "./")); err != nil || info.Size() == 0 {
					b.t.Errorf("%s is empty or absent: %v", link, err)
				}
			}
			b.wantSelfContained()
		})
	}
}

func TestBrowserLeadsFromTheHistoryToAFailure(t *testing.T) {
	root := t.TempDir()
	for n := range 70 {
		tests := []events.Test{spec("sells", events.Passed), spec("ships", events.Passed), spec("refunds after a restart", events.Passed)}
		for i, fails := range []bool{n >= 60, n%9 == 4, false} {
			tests[i].Owner, tests[i].Seconds = []string{"team-shop", "team-shop", "team-pay"}[i], float64(1+n*(i+1)%7)
			if fails {
				tests[i].Status = events.Failed
			}
		}
		r := start(t, filepath.Join(root, fmt.Sprint(n)), fmt.Sprint(n))
		r.Emit(events.Event{Metadata: map[string]string{history.CommitKey: fmt.Sprint("c0ffee", n)}})
		r.specs(nil, tests...).finish()
	}
	h, err := history.Read(t.Context(), []string{root}, history.Options{Unreadable: func(err error) { t.Error(err) }})
	must(t, err)
	page, err := h.Page(root)
	must(t, err)
	write(t, root, "history.html", string(page))
	b := browse(t, filepath.Join(root, "0"))
	b.atBothWidths("history", root, "history.html", func() {
		b.want(`[$("h1").textContent, $$("h2").map(h => h.textContent)]`, "1 broken, 1 flaky, 1 passing,team-shop,team-pay")
		b.want(`$(".finding").textContent.includes("has failed since commit c0ffee60")`, "true")
		b.want(`[$$("tr:first-child td > *").length, $$("td > *").every(seen)]`, "70,true")
		b.want(`$("td a").getAttribute("href")`, "./60/report.html#test-sells")
		b.wantSelfContained()
	})
}
