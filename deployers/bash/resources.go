package bash

import (
	"context"
	"strings"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/signals/proc"
)

// ListResources gives the cloud time to catch up with Down, unless the list is already as it first was.
func (d deployer) ListResources(ctx context.Context, ref deployers.Ref) ([]string, error) {
	s, err := d.session(ctx, ref, deployers.Spec{})
	if err != nil {
		return nil, err
	}
	command := s.hosted(script(ref, listScript))
	listing, err := proc.Text(ctx, command)
	switch {
	case err != nil:
	case s.Baseline == nil:
		s.Baseline = &listing
		err = s.save()
	case !s.Removed.IsZero() && listing != *s.Baseline:
		d.Host.Log.Info("waiting for deleted resources to leave the list")
		select {
		case <-ctx.Done(): // the list in hand will have to do
		case <-time.After(time.Until(s.Removed.Add(ref.Options.Duration(optionSettleTime)))):
			listing, err = proc.Text(ctx, command)
		}
	}
	return strings.Split(listing, "\n"), err
}
