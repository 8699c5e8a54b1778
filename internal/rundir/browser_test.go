//go:build browser

package rundir_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// browser is headless Chromium with one tab, driven over its DevTools pipe.
type browser struct {
	t       *testing.T
	in      *os.File
	out     *bufio.Reader
	calls   int
	session string

	loaded   []string // the loader of each document that has loaded
	requests []string // every URL that the page asked for
	faults   []string // exceptions, dialogs and breaches of the content policy
}

// browse opens report.html in dir. $CHROMIUM names the browser, if it is not chromium on PATH.
func browse(t *testing.T, dir string) *browser {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--remote-debugging-pipe", "--user-data-dir=" +
			t.TempDir(),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	theirIn, in, err := os.Pipe()
	must(t, err)
	out, theirOut, err := os.Pipe()
	must(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	cmd := exec.CommandContext(ctx, cmp.Or(os.Getenv("CHROMIUM"), "chromium"), append(args, "about:blank")...)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	// Its helpers may outlive it and still write to the profile. They inherit this pipe, for which Wait waits.
	cmd.Stderr, cmd.WaitDelay = io.Discard, time.Minute
	must(t, cmd.Start())
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		fmt.Fprint(in, `{"id":0,"method":"Browser.close"}`+"\x00")
		_ = cmd.Wait()
		cancel()
		in.Close()
		out.Close()
	})

	b := &browser{t: t, in: in, out: bufio.NewReader(out)}
	target := b.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", fmt.Sprintf(`{"targetId":%q,"flatten":true}`, target)).SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", "{}")
	}
	b.call("Emulation.setFocusEmulationEnabled", `{"enabled":true}`)
	b.call("Performance.enable", `{"timeDomain":"threadTicks"}`)
	b.call("Page.setLifecycleEventsEnabled", `{"enabled":true}`)
	b.open(dir, "report.html")
	return b
}

// open loads a page afresh. Its name may end in a fragment.
func (b *browser) open(dir, page string) {
	name, fragment, _ := strings.Cut(page, "#")
	for _, address := range []string{"about:blank", (&url.URL{Scheme: "file", Path: filepath.Join(dir, name)}).String() + "#" + fragment} {
		b.requests = nil
		loader := b.call("Page.navigate", fmt.Sprintf(`{"url":%q}`, strings.TrimSuffix(address, "#"))).LoaderID
		for !slices.Contains(b.loaded, loader) {
			b.receive()
		}
	}
}

// atBothWidths runs check on a fresh page, as wide as a desktop and as a phone.
// It leaves a picture of each in the directory $SCREENSHOTS, if that is set.
func (b *browser) atBothWidths(name, dir, page string, check func()) {
	parent := b.t
	defer func() { b.t = parent }()
	for _, width := range []int{1280, 390} {
		parent.Run(fmt.Sprint(name, " at ", width), func(t *testing.T) {
			b.t = t
			b.call("Emulation.setDeviceMetricsOverride",
				fmt.Sprintf(`{"width":%d,"height":844,"deviceScaleFactor":1,"mobile":false}`, width))
			b.open(dir, page)
			check()
			b.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
			if to := os.Getenv("SCREENSHOTS"); to != "" {
				write(t, to, fmt.Sprintf("%s-%d.png", name, width), string(b.call("Page.captureScreenshot", "{}").Data))
			}
		})
	}
}

// press sends keys as a keyboard does.
func (b *browser) press(keys ...string) {
	for _, key := range keys {
		text := ""
		if len(key) == 1 {
			text = key
		}
		for _, kind := range []string{"keyDown", "keyUp"} {
			b.call("Input.dispatchKeyEvent", fmt.Sprintf(`{"type":%q,"key":%q,"text":%q}`, kind, key, text))
		}
	}
}

// navigate evaluates an expression that changes the address, and waits until the page has followed.
func (b *browser) navigate(expression string) {
	b.t.Helper()
	b.eval(`await new Promise(done => { addEventListener("hashchange", done, {once: true}); ` + expression + ` })`)
}

type reply struct {
	TargetID, SessionID string
	LoaderID            string
	Data                []byte
	Result              struct{ Value string }
	Metrics             []struct {
		Name  string
		Value float64
	}
	ExceptionDetails json.RawMessage
}

type message struct {
	ID     int
	Method string
	Params json.RawMessage
	Result reply
	Error  json.RawMessage
}

func (b *browser) receive() (m message) {
	data, err := b.out.ReadBytes(0)
	must(b.t, err)
	must(b.t, json.Unmarshal(data[:len(data)-1], &m))
	switch m.Method {
	case "Page.lifecycleEvent":
		var params struct{ Name, LoaderID string }
		if must(b.t, json.Unmarshal(m.Params, &params)); params.Name == "load" {
			b.loaded = append(b.loaded, params.LoaderID)
		}
	case "Network.requestWillBeSent":
		var params struct{ Request struct{ URL string } }
		must(b.t, json.Unmarshal(m.Params, &params))
		b.requests = append(b.requests, params.Request.URL)
	case "Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening":
		b.faults = append(b.faults, string(m.Params))
	}
	return m
}

func (b *browser) call(method, params string) reply {
	b.t.Helper()
	b.calls++
	session := ""
	if b.session != "" {
		session = fmt.Sprintf(`,"sessionId":%q`, b.session)
	}
	_, err := fmt.Fprintf(b.in, `{"id":%d,"method":%q,"params":%s%s}`+"\x00", b.calls, method, params, session)
	must(b.t, err)
	for {
		if m := b.receive(); m.ID == b.calls {
			if m.Error != nil || m.Result.ExceptionDetails != nil {
				b.t.Fatalf("%s %s: %s%s", method, params, m.Error, m.Result.ExceptionDetails)
			}
			return m.Result
		}
	}
}

// eval returns the value of a JavaScript expression, as a string, once the page has drawn a frame.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	script, _ := json.Marshal(`new Promise(done => requestAnimationFrame(() => setTimeout(done))).then(async () => {
		const $ = s => document.querySelector(s), $$ = s => [...document.querySelectorAll(s)];
		const enter = (s, value) => { $(s).value = value; $(s).dispatchEvent(new Event("input", {bubbles: true})) };
		const seen = e => { // its top is on the screen, and nothing covers it
			const box = e.getBoundingClientRect();
			return e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + 2));
		};
		return String((` + expression + `)) })`)
	return b.call("Runtime.evaluate", fmt.Sprintf(`{"expression":%s,"awaitPromise":true}`, script)).Result.Value
}

// busy returns the CPU time that the page has had so far, which a loaded machine does not distort.
func (b *browser) busy() time.Duration {
	b.eval("0")
	for _, metric := range b.call("Performance.getMetrics", "{}").Metrics {
		if metric.Name == "TaskDuration" {
			return time.Duration(metric.Value * float64(time.Second)).Round(time.Millisecond)
		}
	}
	return 0
}

func (b *browser) want(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s\n got %q\nwant %q", expression, got, want)
	}
}
