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
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// finish ends the record of the run, and uploads it.
func finish(ctx context.Context, r *job.Run) {
	ctx = context.WithoutCancel(ctx)
	mergeMetadata(r)
	unredacted := r.RedactFiles(ctx)
	if unredacted != nil {
		r.Problem(events.Infrastructure, fmt.Errorf("secrets may remain in the run directory: %w", unredacted))
	}
	r.UpdateReports()
	if !r.Result().Finished {
		r.Emit(events.Event{End: &events.End{}})
	}
	if r.Job.Upload != nil && r.Path() != "" && unredacted == nil {
		r.UpdateReports()
		_ = r.RunStep(ctx, steps.Upload(r, r.Result())) // the recorder has its failure
	}
}

// mergeMetadata adds the files that tests wrote, beneath what the run itself recorded, and the user's values on top.
func mergeMetadata(r *job.Run) {
	own := r.Result().Metadata
	for _, name := range r.Job.MetadataFiles {
		var values map[string]string
		data, err := os.ReadFile(filepath.Join(r.Path(), name))
		if err == nil {
			err = json.Unmarshal(data, &values)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			r.Noticef("%s is left out of metadata.json: %v", name, err)
		}
		for key, value := range values {
			if _, ours := own[key]; !ours && err == nil {
				r.Metadata(key, value)
			}
		}
	}
	if len(r.Job.Metadata) > 0 {
		r.Emit(events.Event{Metadata: r.Job.Metadata})
	}
}
