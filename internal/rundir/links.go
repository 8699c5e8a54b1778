package rundir

import (
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
)

// renamer gives the files that events name other paths, or "" to drop them. It changes nothing that its argument points to.
type renamer func(path string) string

// withFiles returns a copy of e whose files are renamed.
func withFiles(e events.Event, rename renamer) events.Event {
	e.Step, e.Spec, e.Evidence = edit(e.Step, rename.step), edit(e.Spec, rename.test), edit(e.Evidence, rename.evidence)
	return e
}

func (rename renamer) step(step *events.Step) {
	step.Log, step.Evidence = rename(step.Log), edit(step.Evidence, rename.evidence)
}

func (rename renamer) test(test *events.Test) {
	test.Log, test.Files, test.Evidence = rename(test.Log), rename.files(test.Files), edit(test.Evidence, rename.evidence)
	test.Tries = each(test.Tries, func(try events.Try) events.Try {
		try.Log = rename(try.Log)
		return try
	})
}

func (rename renamer) evidence(found *events.Evidence) {
	found.Files = rename.files(found.Files)
	found.Logs = each(found.Logs, func(log events.LogTail) events.LogTail {
		log.File = rename(log.File)
		return log
	})
}

func (rename renamer) files(paths []string) []string {
	return slices.DeleteFunc(each(paths, rename), func(path string) bool { return path == "" })
}
