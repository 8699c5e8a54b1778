package local

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/deployers/local/pods"
	"github.com/kubetest/kubetest/deployers/local/pods/route"
)

// checkImages stops a run with images where their pods cannot run. "kubetest doctor" only warns of that.
func checkImages(ctx context.Context, ref deployers.Ref, want deployers.Spec) []deployers.Check {
	needed, doctor := len(want.Images) > 0, ref.Name == ""
	if !needed && !doctor {
		return nil
	}
	check := pods.Check(ctx)
	check.Failed = check.Failed && needed
	return []deployers.Check{check}
}

// addRuntime lets the nodes run the pods of loaded images, and the API server reach them.
func (c *cluster) addRuntime(self *daemon.Self) (err error) {
	c.runtime, err = pods.New(pods.Config{Dir: filepath.Join(self.Dir(), "pods"), Client: c.client, APIServer: c.plane.Address(), Log: self.Log})
	if err != nil {
		return err
	}
	c.fleet.UseRuntime(c.runtime)
	c.plane.Route(route.Router{Client: c.client, DialCluster: c.runtime.Dial}.Dial)
	return nil
}

// LoadImages implements deployers.ImageLoader, inside the daemon.
func (c *cluster) LoadImages(ctx context.Context, _ deployers.Ref, images []deployers.Image) error {
	if !c.imagesChecked { // the cluster was kept by a run without images
		if check := pods.Check(ctx); check.Failed {
			return fmt.Errorf("%s; %s", check.Detail, check.Remedy)
		}
	}
	return errors.Join(c.runtime.Load(ctx, images), c.fleet.Recheck(ctx))
}
