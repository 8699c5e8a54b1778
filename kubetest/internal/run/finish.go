package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubetest/kubetest/artifacts/events"
)

// finish ends the record of the run, and uploads it.
func (e *execution) finish(ctx context.Context) {
	e.mergeMetadata()
	if err := e.book.RedactFiles(ctx); err != nil {
		e.problem(events.Infrastructure, fmt.Errorf("secrets may remain in the run directory: %w", err))
		e.Upload = nil
	}
	e.writeReports()
	if !e.book.Result().Finished {
		e.book.Emit(events.Event{End: &events.End{}})
	}
	if e.Upload != nil && e.book.Path() != "" {
		e.writeReports()
		e.uploading = e.book.Result()
		_ = e.runStep(ctx, Step{Name: "Upload", Action: upload}) // the book has its failure
	}
}

// writeReports brings the reports up to date. If they cannot be, the run fails, and they are tried once more to say so.
func (e *execution) writeReports() {
	e.reporting.Lock()
	defer e.reporting.Unlock()
	if err := cmp.Or(e.book.WriteReports(), e.book.Err()); err != nil {
		e.cannotWrite(err)
		_ = e.book.WriteReports()
	}
}

// mergeMetadata adds the files that tests wrote, beneath what the run itself recorded, and the user's values on top.
func (e *execution) mergeMetadata() {
	own := e.book.Result().Metadata
	for _, name := range e.MetadataFiles {
		var values map[string]string
		data, err := os.ReadFile(filepath.Join(e.book.Path(), name))
		if err == nil {
			err = json.Unmarshal(data, &values)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			e.notice("%s is left out of metadata.json: %v", name, err)
		}
		for key, value := range values {
			if _, ours := own[key]; !ours && err == nil {
				e.metadata(key, value)
			}
		}
	}
	if len(e.Metadata) > 0 {
		e.book.Emit(events.Event{Metadata: e.Metadata})
	}
}
