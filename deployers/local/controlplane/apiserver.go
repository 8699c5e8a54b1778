package controlplane

import (
	"context"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/internal/kube"
)

// apiServer is one replica's running API server.
type apiServer struct {
	*process
	binary, address string
	client          kubernetes.Interface // bypasses the endpoint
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
		port, err := p.apiServerPort(r)
		if err != nil {
			return err
		}
		api := &apiServer{binary: p.config.Binaries[APIServer], address: fmt.Sprintf("%s:%d", loopback, port)}
		api.client, err = kubernetes.NewForConfig(&rest.Config{
			Host: "https://" + api.address, QPS: -1, BearerToken: p.token, UserAgent: "kubetest",
			TLSClientConfig: rest.TLSClientConfig{CAData: p.ca.Cert},
		})
		if err != nil {
			return err
		}
		api.process = p.spawn(r.logName(APIServer), api.binary, p.apiServerFlags(r, port), "")
		err = p.awaitProcess(ctx, api.process, func(ctx context.Context) error {
			return kube.Until(ctx, "the API server to answer", func(ctx context.Context) error {
				return api.client.Discovery().RESTClient().Get().AbsPath("/livez/ping").MaxRetries(0).Do(ctx).Error()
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

// apiServerPort gives the user's --secure-port to the first replica.
func (p *Plane) apiServerPort(r *replica) (int, error) {
	if port, set := p.userFlags(APIServer).value("secure-port"); set && r.number == 0 {
		return strconv.Atoi(port)
	}
	return freePort()
}

// admitAPIServer puts the server behind the endpoint once it is ready.
func (p *Plane) admitAPIServer(ctx context.Context, r *replica) error {
	err := p.awaitProcess(ctx, r.api.process, func(ctx context.Context) error {
		if err := r.api.awaitChecks(ctx); err != nil || p.hasRoles {
			return err
		}
		return p.bindAdmins(ctx, r.api.client)
	})
	if err != nil {
		p.stopAPIServer(r)
		return err
	}
	p.depend(r.api.process)
	p.hasRoles = true
	p.endpoint.set(r.api.address, ready)
	return nil
}

// awaitChecks polls the check that passes last on its own first: all checks together take time from the start.
func (a *apiServer) awaitChecks(ctx context.Context) error {
	err := kube.Until(ctx, "the API server to install its roles", func(ctx context.Context) error {
		// Without RBAC there is no such check, and a server that is still starting answers "retry after 5 seconds".
		err := a.client.Discovery().RESTClient().Get().AbsPath("/readyz/poststarthook/rbac/bootstrap-roles").MaxRetries(0).Do(ctx).Error()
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
