package rundir

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
)

// clockSlack is how far the coarse clock of a file system may be behind ours.
const clockSlack = 20 * time.Millisecond

// linkTestFiles gives each failed test the files that were last written while it ran.
func (d *Dir) linkTestFiles(ctx context.Context, names []string) {
	const mostTests, mostFiles = 200, 20
	result := d.Result()
	groups := map[[2]string]events.Test{}
	for _, group := range result.Groups {
		groups[[2]string{group.Step, group.ID}] = group
	}
	for i, test := range result.Specs {
		// Of a JUnit case, only the time of its command is known.
		if parent, ok := groups[[2]string{test.Step, test.Parent}]; ok && test.Started.Equal(parent.Started) {
			result.Specs[i].Seconds = parent.Seconds
		}
	}
	tests := slices.DeleteFunc(result.Specs, func(test events.Test) bool {
		return !test.Troubled() || test.Started.IsZero() || len(test.Files) > 0
	})
	tests = tests[:min(len(tests), mostTests)]
	files := make([][]string, len(tests))
	for _, name := range names {
		if len(tests) == 0 || ctx.Err() != nil {
			break
		}
		info, err := os.Lstat(d.join(name))
		if err != nil || strings.HasPrefix(name, logsDir+"/cluster") || strings.HasPrefix(name, variantsDir+"/") || isJUnit(d.join(name)) {
			continue
		}
		for i, test := range tests {
			since := info.ModTime().Sub(test.Started)
			if since >= -clockSlack && (since-clockSlack).Seconds() <= test.Seconds && len(files[i]) < mostFiles {
				files[i] = append(files[i], name)
			}
		}
	}
	for i, test := range tests {
		if files[i] != nil && (test.Evidence == nil || test.Evidence.Files == nil) {
			d.Emit(events.Event{Evidence: &events.Evidence{Test: new(test.Key()), Attempt: test.Attempt, Files: files[i]}})
		}
	}
}
