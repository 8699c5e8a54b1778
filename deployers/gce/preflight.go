package gce

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/google"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

const optionAccount = "master-service-account"

func (d deployer) Preflight(ctx context.Context, ref deployers.Ref, want deployers.Spec) []deployers.Check {
	project, place, checks := google.Preflight(ctx, d.Leaser, ref)
	checks = append(checks, kubeadm.Check(ref, want), checkAccount(ref.Options))
	if project == nil {
		return checks
	}
	images, err := instances{project}.findImages(ctx)
	checks = append(checks,
		cloud.Finding("image", images.Worker, err, "check the options image-project, image-family, node-image and master-image"))
	return append(checks, project.CheckDemand(ctx, place, google.Demand{
		Machines: map[string]int{"master-size": 1, "node-size": cloud.Workers(want)}, Balancers: 1, Account: ref.Options[optionAccount],
		Permissions: slices.Concat(
			google.Permissions("compute.instances", "create", "get", "setMetadata",
				"setLabels", "setTags", "setServiceAccount", "start", "stop", "use"),
			google.Permissions("compute.disks", "create", "setLabels"), google.Permissions("compute.addresses", "create", "get", "use"),
			google.Permissions("compute.targetPools", "create", "use", "addInstance", "removeInstance"),
			google.Permissions("compute.forwardingRules", "create")),
	})...)
}

// checkAccount explains what a control plane without a service account does without.
func checkAccount(options deployers.Options) deployers.Check {
	const name, remedy = "service account", "set --option " + optionAccount + "=EMAIL, or =default for the project's " +
		"default account, which reaches the whole project"
	needing := kubeadm.NeedingCredentials(options)
	switch {
	case options[optionAccount] != "":
		return deployers.Check{Name: name, Detail: options[optionAccount]}
	case options[kubeadm.OptionComponents] == "":
		return deployers.Check{Name: name, Detail: "none is set, so the cluster will have no load balancers and no disks", Remedy: remedy}
	case len(needing) > 0:
		return cloud.Finding(name, "", errors.New(strings.Join(needing, " and ")+" cannot work without one"), remedy)
	}
	return deployers.Check{Name: name, Detail: "none is needed"}
}

func isAccount(value string) error {
	if !regexp.MustCompile(`^(default|[-\w.]+@[-\w.]+)$`).MatchString(value) {
		return errors.New("want a service account's email address, or default")
	}
	return nil
}
