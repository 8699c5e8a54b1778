package controlplane

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/deployers/internal/kube"
)

// apiServer is one replica's running API server.
type apiServer struct {
	*process
	address string
	client  kubernetes.Interface // bypasses the endpoint
}

func (p *Plane) startAPIServer(ctx context.Context, r *replica) error {
	if r.api != nil {
		return nil
	}
	if err := p.launchAPIServer(ctx, r); err != nil {
		return err
	}
	return p.admitAPIServer(ctx, r)
}

// launchAPIServer returns when the server answers requests.
func (p *Plane) launchAPIServer(ctx context.Context, r *replica) error {
	return retryPortRace(func() error {
		port, err := freePort()
		if err != nil {
			return err
		}
		api := &apiServer{address: fmt.Sprintf("%s:%d", loopback, port)}
		api.client, err = kubernetes.NewForConfig(&rest.Config{
			Host: "https://" + api.address, QPS: -1,
			TLSClientConfig: rest.TLSClientConfig{CAData: p.ca.Cert, CertData: p.admin.Cert, KeyData: p.admin.Key},
		})
		if err != nil {
			return err
		}
		api.process = p.spawn(r.logName(APIServer), p.config.Binaries[APIServer], append(p.apiServerFlags(r, port), p.config.Flags[APIServer]...), "")
		err = api.await(ctx, func(ctx context.Context) error {
			return kube.Until(ctx, "the API server to answer", func(ctx context.Context) error {
				return api.client.Discovery().RESTClient().Get().AbsPath("/livez/ping").Do(ctx).Error()
			})
		})
		if err != nil {
			return err
		}
		r.api = api
		p.endpoint.set(api.address, answering)
		return nil
	})
}

// admitAPIServer puts the server behind the endpoint once it is ready.
func (p *Plane) admitAPIServer(ctx context.Context, r *replica) error {
	err := r.api.await(ctx, func(ctx context.Context) error {
		if err := r.api.awaitComplete(ctx); err != nil {
			return err
		}
		p.endpoint.set(r.api.address, complete)
		return r.api.awaitReady(ctx)
	})
	if err != nil {
		p.stopAPIServer(r)
		return err
	}
	p.depend(r.api.process)
	p.endpoint.set(r.api.address, ready)
	return nil
}

// awaitComplete leaves out the two checks that begin only after a second's pause.
func (a *apiServer) awaitComplete(ctx context.Context) error {
	return kube.Until(ctx, "the API server to serve every API", func(ctx context.Context) error {
		return a.client.Discovery().RESTClient().Get().AbsPath("/healthz").MaxRetries(0).
			Param("exclude", "poststarthook/rbac/bootstrap-roles").
			Param("exclude", "poststarthook/scheduling/bootstrap-system-priority-classes").Do(ctx).Error()
	})
}

// awaitReady polls the check that passes last on its own first: all checks together take time from the start.
func (a *apiServer) awaitReady(ctx context.Context) error {
	err := kube.Until(ctx, "the API server to install its roles", func(ctx context.Context) error {
		err := a.client.Discovery().RESTClient().Get().AbsPath("/readyz/poststarthook/rbac/bootstrap-roles").Do(ctx).Error()
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return kube.WaitAPI(ctx, a.client)
}

func (p *Plane) stopAPIServer(r *replica) {
	if r.api != nil {
		p.endpoint.set(r.api.address, absent)
		r.api.stop()
		r.api = nil
	}
}
