package kind

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
)

// Find lists the clusters of every run that shares our engine.
func (d deployer) Find(ctx context.Context, options deployers.Options) ([]deployers.Ref, error) {
	engine, err := kindnode.Detect(ctx, d.host.Env)
	if err != nil {
		return nil, err
	}
	containers, err := engine.Containers(ctx, kindnode.OwnerLabel)
	if err != nil || len(containers) == 0 {
		return nil, err
	}
	format := fmt.Sprintf("{{index .Config.Labels %q}} {{index .Config.Labels %q}} {{index .Config.Labels %q}}",
		kindnode.OwnerLabel, clusterLabel, expiresLabel)
	listing, err := engine.Text(ctx, append([]string{"container", "inspect", "--format", format}, names(containers)...)...)
	if err != nil {
		return nil, err
	}
	var refs []deployers.Ref
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(listing, "\n"))) {
		labels := strings.Fields(line)
		if len(labels) != 3 {
			continue
		}
		if expires, err := strconv.ParseInt(labels[2], 10, 64); err == nil {
			refs = append(refs, deployers.Ref{
				Deployment: deployment, ID: labels[0], Name: labels[1], Expires: time.Unix(expires, 0).UTC(), Options: options,
			})
		}
	}
	return refs, nil
}
