package lifecycle

import (
	"cmp"
	"context"

	"github.com/kubetest/kubetest/internal/history"
	"github.com/kubetest/kubetest/signals/proc"
)

// recordCommit notes which commit of the project a run tests, so that its history can say since when a test fails.
func recordCommit(ctx context.Context, r *run) {
	if !r.job.HasTests() {
		return
	}
	// Prow checks out a merge of its own, which nobody else has.
	commit := cmp.Or(r.environment.Getenv("PULL_PULL_SHA"), r.environment.Getenv("PULL_BASE_SHA"))
	if commit == "" {
		commit, _ = proc.Text(ctx, proc.Command{ // the project need not be in Git
			Path: "git", Args: []string{"rev-parse", "--verify", "--quiet", "HEAD"}, Env: r.environment.Env, Leftovers: proc.KillGroup,
		})
	}
	if commit != "" {
		r.runner.Metadata(history.CommitKey, commit)
	}
}
