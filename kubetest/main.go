// Command kubetest brings a Kubernetes cluster up, tests it and takes it down.
package main

import (
	"os"

	"github.com/kubetest/kubetest"
	"github.com/kubetest/kubetest/artifacts/gcs"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/addons/certificates"
	"github.com/kubetest/kubetest/deployers/addons/disks"
	"github.com/kubetest/kubetest/deployers/addons/dnsautoscaler"
	"github.com/kubetest/kubetest/deployers/addons/federation"
	"github.com/kubetest/kubetest/deployers/addons/loadbalancer"
	"github.com/kubetest/kubetest/deployers/aws"
	"github.com/kubetest/kubetest/deployers/bash"
	"github.com/kubetest/kubetest/deployers/envtest"
	"github.com/kubetest/kubetest/deployers/existing"
	"github.com/kubetest/kubetest/deployers/gce"
	"github.com/kubetest/kubetest/deployers/gke"
	"github.com/kubetest/kubetest/deployers/kind"
	"github.com/kubetest/kubetest/deployers/kubemark"
	"github.com/kubetest/kubetest/deployers/local"
	"github.com/kubetest/kubetest/e2e"
	"github.com/kubetest/kubetest/kubetest/app"
	"github.com/kubetest/kubetest/kubetest/etcd"
)

func main() {
	bases := []deployers.Definition{
		local.Definition(),
		kind.Definition(),
		gce.Definition(),
		gke.Definition(),
		aws.Definition(),
		existing.Definition(),
	}
	os.Exit(app.Main(app.Program{
		Deployers: append(bases, kubemark.Definition(bases...), envtest.Definition(),
			bash.Definition(), bash.NodeDefinition(), bash.NoneDefinition()),
		Addons: []deployers.Addon{
			loadbalancer.Addon(),
			disks.Addon(),
			dnsautoscaler.Addon(),
			federation.Addon(),
			certificates.Addon(),
		},
		Suites: e2e.Register,
		Owners: kubetest.TestOwners(),
		Etcd:   etcd.Main,
		Store:  gcs.New(),
	}))
}
