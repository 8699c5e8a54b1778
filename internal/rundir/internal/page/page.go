// Package page renders a result as report.html: one file that needs no network.
// The verdict and the failures are plain HTML; a script adds the timeline and the list of specs.
package page

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	styles string
	//go:embed page.js
	script string
)

var parsed = sync.OnceValues(func() (*template.Template, error) {
	return template.New("page").Funcs(template.FuncMap{"text": plaintext.Clean, "duration": plaintext.Duration, "command": shellescape.QuoteCommand}).Parse(layout)
})

// Render returns the page for r.
func Render(r events.Result) ([]byte, error) {
	t, err := parsed()
	if err != nil {
		return nil, err
	}
	// The policy admits our script alone, so that not even a slip in escaping could run a test's output.
	hash := sha256.Sum256([]byte(script))
	var b bytes.Buffer
	err = t.Execute(&b, struct {
		view
		Policy string
		Styles template.CSS
		Script template.JS
	}{
		newView(r),
		"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'",
		template.CSS(styles),
		template.JS(script),
	})
	return b.Bytes(), err
}
