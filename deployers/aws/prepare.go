package aws

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

// site is what Prepare leaves for Launch.
type site struct {
	Images   images   `json:"images"`
	Zones    []string `json:"zones"`
	Subnets  []string `json:"subnets"` // one for each zone
	Group    string   `json:"group"`
	APIGroup string   `json:"apiGroup"`
}

func (a *account) Prepare(ctx context.Context) (kubeadm.Site, error) {
	var s site
	var host string
	var caller arn.ARN
	err := cloud.Together(ctx,
		func(ctx context.Context) (err error) { s.Zones, err = a.findZones(ctx); return err },
		func(ctx context.Context) (err error) { s.Images, err = a.findImages(ctx); return err },
		func(ctx context.Context) (err error) {
			if caller, err = a.caller(ctx); err != nil {
				return err
			}
			return cloud.Save(a.ref, identityState, identity{Account: caller.AccountID, Region: a.region})
		})
	if err == nil {
		cloud.WarnOfBilling(a.log, a.ref, a.ref.Expires, "its balancers and the volumes of claims", "region="+a.region)
		a.log.Info("creating the network in " + a.region)
		err = cloud.Together(ctx,
			func(ctx context.Context) error { return a.createProfile(ctx, caller.Partition) },
			func(ctx context.Context) (err error) { host, err = a.createNetwork(ctx, &s); return err })
	}
	if err != nil {
		return kubeadm.Site{}, err
	}
	return kubeadm.Site{Host: host, Zones: s.Zones, ProviderID: "aws:///@ZONE@/@INSTANCE@"}, cloud.Save(a.ref, name, s)
}

func (a *account) Parts(version string) (kubeadm.Parts, error) {
	controller := kubeadm.ForMinor(version, map[string]string{
		"v1.31": "v1.31.9", "v1.32": "v1.32.8", "v1.33": "v1.33.4", "v1.34": "v1.34.3",
		"v1.35": "v1.35.2", "v1.36": "v1.36.1", "v1.37": "v1.37.0",
	})
	const images = "registry.k8s.io/provider-aws/"
	return kubeadm.Parts{
		ControllerImage:   images + "cloud-controller-manager:" + controller,
		ControllerCommand: []string{"/bin/aws-cloud-controller-manager", "--cloud-provider=aws"},
		CloudConfig:       fmt.Sprintf("[Global]\nKubernetesClusterID = %s\n", a.prefix()),
		Driver:            "ebs.csi.aws.com",
		DriverImage:       images + "aws-ebs-csi-driver:v1.50.0",
		ControllerArgs:    []string{"controller", "--endpoint=unix:///csi/csi.sock", "--extra-tags=" + cloud.MarkOf(a.ref).Pairs()},
		NodeArgs:          []string{"node", "--endpoint=unix:///csi/csi.sock"},
		Region:            a.region,
	}, nil
}
