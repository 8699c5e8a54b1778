package bucket

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
)

type started struct {
	Timestamp  int64             `json:"timestamp"`
	Pull       string            `json:"pull,omitempty"`
	Repos      map[string]string `json:"repos,omitempty"`
	RepoCommit string            `json:"repo-commit,omitempty"`
	Run        string            `json:"kubetest-run,omitempty"`
}

// claim writes started.json in the first of the build's places that no other run has, since shards
// have one job name and one build id. A started.json that names no run is that of the job's own script.
func claim(ctx context.Context, store Store, target URL, run Run) (layout, error) {
	job := run.Job
	start := started{Timestamp: run.Started.Unix(), Pull: job.Pull, RepoCommit: job.commit(), Run: run.ID}
	if job.Repo != "" {
		start.Repos = map[string]string{job.Org + "/" + job.Repo: job.Refs}
	}
	for n := 1; ; n++ {
		places := job.layout(run.Started, n)
		at := target.Join(places.build, "started.json")
		if err := putJSON(ctx, store, Object{URL: at, New: true}, start); !errors.Is(err, fs.ErrExist) {
			return places, err
		}
		switch holder, err := claimant(ctx, store, at); {
		case err != nil || holder == run.ID:
			return places, err
		case holder == "":
			return places, putJSON(ctx, store, Object{URL: at}, start)
		}
	}
}

func claimant(ctx context.Context, store Store, at URL) (string, error) {
	content, _, err := store.Open(ctx, at)
	if err != nil {
		return "", err
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	var start started
	_ = json.Unmarshal(data, &start) // what is not ours names no run
	return start.Run, err
}
