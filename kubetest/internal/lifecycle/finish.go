package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// finish ends the record of the run, and uploads it.
func finish(ctx context.Context, r *run) {
	ctx = context.WithoutCancel(ctx)
	mergeMetadata(r)
	unredacted := r.runner.Recorder.RedactFiles(ctx)
	if unredacted != nil {
		r.runner.Problem(events.Infrastructure, fmt.Errorf("secrets may remain in the run directory: %w", unredacted))
	}
	r.runner.UpdateReports()
	if !r.runner.Recorder.Result().Finished {
		r.runner.Emit(events.Event{End: &events.End{}})
	}
	if r.job.Upload != nil && r.dir() != "" && unredacted == nil {
		r.runner.UpdateReports()
		upload := steps.Upload{
			Store: r.environment.Fetcher.Store, To: *r.job.Upload, As: r.job.UploadAs, Limit: r.job.Timeouts.ForUpload(),
			Result: r.runner.Recorder.Result(), Report: r.runner.Recorder.Reported(),
			Transcript: r.terminal.Transcript, WorkDir: r.journal.WorkDir(),
		}
		_ = r.runner.RunStep(ctx, upload.Runnable()) // the recorder has its failure
	}
}

// mergeMetadata adds the files that tests wrote, beneath what the run itself recorded, and the user's values on top.
func mergeMetadata(r *run) {
	own := r.runner.Recorder.Result().Metadata
	for _, name := range r.job.MetadataFiles {
		var values map[string]string
		data, err := os.ReadFile(filepath.Join(r.dir(), name))
		if err == nil {
			err = json.Unmarshal(data, &values)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			r.runner.Noticef("%s is left out of metadata.json: %v", name, err)
		}
		for key, value := range values {
			if _, ours := own[key]; !ours && err == nil {
				r.runner.Metadata(key, value)
			}
		}
	}
	if len(r.job.Metadata) > 0 {
		r.runner.Emit(events.Event{Metadata: r.job.Metadata})
	}
}
