package google

import (
	"context"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/internal/googleauth"
)

// Preflight checks the credentials, the project and the place. It returns the
// project, at a brief backoff, if further checks can use it.
func Preflight(ctx context.Context, leaser boskos.Leaser, ref deployers.Ref) (*Project, Place, []deployers.Check) {
	signedIn := cloud.Finding("credentials", "found", signIn(ctx, ref.Options),
		"set --option service-account=KEY.json or GOOGLE_APPLICATION_CREDENTIALS, or run: gcloud auth application-default login")
	checks := []deployers.Check{signedIn}
	if boskos.Project(ref) == "" {
		if leaser.Wanted(ref.Options) { // under "kubetest doctor", which leases nothing
			return nil, Place{}, append(checks, deployers.Check{Name: "project", Detail: "to be leased from Boskos"})
		}
		const remedy = "set --option project=ID, or --option boskos-url=URL to lease one"
		return nil, Place{}, append(checks, cloud.Finding("project", "", errNoProject, remedy))
	}
	if signedIn.Failed {
		return nil, Place{}, checks
	}
	p, err := Connect(ctx, leaser.Host, ref)
	var place Place
	if err == nil {
		p.Backoff = p.Backoff.Brief()
		place, err = p.Locate(ctx)
	}
	checks = append(checks, cloud.Finding("project", boskos.Project(ref)+", in "+strings.Join(place.Zones, ", "), err,
		"check the options project, region, zone and network, that the Compute Engine API is enabled, and the permissions "+
			"in docs/clouds.md"))
	if err != nil {
		return nil, place, checks
	}
	if place.note != "" {
		checks = append(checks, deployers.Check{Name: "network", Detail: place.note,
			Remedy: "drop --option network, or name one that exists"})
	}
	return p, place, checks
}

func signIn(ctx context.Context, options deployers.Options) error {
	credentials, err := googleauth.Find(options[OptionKeyFile])
	if err != nil {
		return err
	}
	return cloud.BackoffOf(options).Brief().Retry(ctx, Transient, func(ctx context.Context) error {
		_, err := credentials.Token(ctx)
		return err
	})
}
