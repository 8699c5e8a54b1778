package kubeadm

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// OptionComponents chooses what is installed on top of kubeadm's cluster.
const OptionComponents = "components"

const (
	cloudController = "cloud-controller"
	diskDriver      = "disk-driver"
	dnsAutoscaler   = "dns-autoscaler"

	// mostWorkers is what the pod range and the subnets hold.
	mostWorkers = 1000
	// oldestVersion is the first whose kubeadm reads the configuration that we write.
	oldestVersion = "v1.31"
)

// Options lists the settings of the bootstrap.
func Options() []deployers.Option {
	return []deployers.Option{{
		Key: OptionComponents, Check: areComponents,
		Help: "what is installed on top of kubeadm's cluster, comma-separated, or none " +
			"(default: those of cloud-controller, disk-driver and dns-autoscaler that can work)",
	}}
}

func areComponents(value string) error {
	chosen := deployers.Options{"": value}.List("")
	for _, name := range chosen {
		if err := deployers.OneOf(cloudController, diskDriver, dnsAutoscaler, "none")(name); err != nil {
			return err
		}
	}
	return nil
}

func (d Deployer) components(options deployers.Options) []string {
	switch chosen := options.List(OptionComponents); {
	case len(chosen) > 0:
		return chosen
	case d.NoCredentials != nil && d.NoCredentials(options):
		return []string{dnsAutoscaler}
	}
	return []string{cloudController, diskDriver, dnsAutoscaler}
}

// NeedingCredentials returns those of the components named in options that call the cloud.
func NeedingCredentials(options deployers.Options) []string {
	return slices.DeleteFunc(options.List(OptionComponents), func(name string) bool {
		return name != cloudController && name != diskDriver
	})
}

func (c *cluster) has(component string) bool { return slices.Contains(c.components, component) }

// Check is the part of a preflight that needs no cloud.
func Check(ref deployers.Ref, want deployers.Spec) deployers.Check {
	const name = "release"
	switch {
	case want.Nodes > mostWorkers:
		remedy := fmt.Sprintf("ask for at most %d", mostWorkers)
		return cloud.Finding("nodes", "", fmt.Errorf("%d nodes do not fit the pod range", want.Nodes), remedy)
	case ref.Name == "": // under "kubetest doctor", which resolves no release
		return deployers.Check{Name: name, Detail: "chosen by --extract"}
	case want.ReleaseURL == "":
		return cloud.Finding(name, "", errors.New("the machines cannot download a build that exists only here"),
			"publish it with --stage, or --extract a published version")
	case semver.Compare(semver.MajorMinor(want.Version), oldestVersion) < 0:
		tooOld := fmt.Errorf("%s is too old for the startup script", want.Version)
		return cloud.Finding(name, "", tooOld, "--extract "+oldestVersion+" or later")
	}
	return deployers.Check{Name: name, Detail: want.ReleaseURL}
}
