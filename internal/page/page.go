// Package page renders a run as report.html, and many runs as history.html. Each is one file that needs no network.
// The verdict, the failures and the grids are plain HTML; a script adds the timeline and the list of tests.
package page

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io/fs"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

var (
	//go:embed *.html
	layouts embed.FS
	//go:embed page.css
	styles string
	//go:embed grid.js
	gridScript string
	//go:embed report.js
	reportScript string
)

var parsed = sync.OnceValues(func() (*template.Template, error) {
	return template.New("").Funcs(template.FuncMap{
		"text": plaintext.Clean, "line": plaintext.Line, "duration": plaintext.Duration, "command": shellescape.QuoteCommand,
	}).ParseFS(layouts, "*.html")
})

// Report returns the page for r. It links to those of its files that are in dir and are not empty.
func Report(r events.Result, dir fs.FS) ([]byte, error) {
	v := newView(r, linker{dir})
	v.Coverage = readCoverage(dir)
	return render("report.html", gridScript+reportScript, v)
}

// frame is what every page has around its content.
type frame[T any] struct {
	Content T
	Policy  string
	Styles  template.CSS
	Script  template.JS
}

func render[T any](layout, script string, content T) ([]byte, error) {
	t, err := parsed()
	if err != nil {
		return nil, err
	}
	// The policy admits our script alone, so that not even a slip in escaping could run a test's output.
	hash := sha256.Sum256([]byte(script))
	policy := "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-" +
		base64.StdEncoding.EncodeToString(hash[:]) + "'"
	var b bytes.Buffer
	err = t.ExecuteTemplate(&b, layout, frame[T]{content, policy, template.CSS(styles), template.JS(script)})
	return b.Bytes(), err
}
