package page

import (
	"io/fs"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/internal/rerun"
)

// failure is all that explains a failed test or step.
type failure struct {
	item
	Finding, Seed, Rerun string
	Tries                []try
	Pods                 []events.UnreadyPod
	Warnings             []events.Warning
	Logs                 []events.LogTail // File is a URL
	Files                []file
	LeftOut              string
}

// try has a Number if there were several. Its Log is a URL.
type try struct {
	events.Try
	Number int
}

type file struct{ Name, URL string }

// newFailure shares limit, in bytes, among the test's tries.
func newFailure(r events.Result, test events.Test, it item, limit int, links linker) failure {
	f := failure{item: it, Rerun: rerun.Line(r, test)}
	if test.Seed != 0 {
		f.Seed = strconv.FormatInt(test.Seed, 10)
	}
	tries := test.AllTries()
	limit = max(leastText, limit/len(tries))
	for i, one := range tries {
		one.Message, one.Output, one.Log = plaintext.Ends(one.Message, limit), plaintext.Tail(one.Output, limit), links.to(one.Log)
		f.Tries = append(f.Tries, try{one, i + 1})
	}
	if len(tries) == 1 {
		f.Tries[0].Number = 0
	}
	f.addEvidence(test.Evidence, test.Files, links)
	return f
}

func (f *failure) addEvidence(found *events.Evidence, files []string, links linker) {
	if found != nil {
		f.Pods, f.Warnings, f.LeftOut = found.Pods, found.Warnings, strings.Join(found.LeftOut, ", ")
		for _, log := range found.Logs {
			log.Text, log.File = strings.TrimRight(log.Text, "\n"), links.to(log.File)
			f.Logs = append(f.Logs, log)
		}
		files = slices.Concat(files, found.Files)
	}
	for _, name := range files {
		if address := links.to(name); address != "" {
			f.Files = append(f.Files, file{name, address})
		}
	}
}

// linker makes the URLs of the files in a run directory.
type linker struct{ dir fs.FS }

// to returns "" for a file that is absent or empty. A URL never has a scheme or a host.
func (l linker) to(name string) string {
	if info, err := fs.Stat(l.dir, name); err != nil || info.Size() == 0 {
		return ""
	}
	return (&url.URL{Path: "./" + name}).EscapedPath()
}
