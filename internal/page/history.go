package page

import "github.com/kubetest/kubetest/artifacts/events"

// History is what history.html shows: tests by runs, under their owners.
type History struct {
	Headline, Period string
	Tone             events.Status
	RunsPerBar       int
	Owners           []OwnedGrid
}

// OwnedGrid has one owner's tests.
type OwnedGrid struct {
	Owner string
	Grid  Grid
}

// Render returns the page.
func (h History) Render() ([]byte, error) { return render("history.html", gridScript, h) }
