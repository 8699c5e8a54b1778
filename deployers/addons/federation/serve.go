package federation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	"github.com/kubetest/kubetest/deployers/addons/federation/internal/controller"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/deployers/local/controlplane"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/internal/wire"
)

const hub = "hub"

// settings is what the daemon is told.
type settings struct {
	Dir       string           `json:"dir"`
	APIServer string           `json:"apiServer"`
	Members   []string         `json:"members"`
	Fault     controller.Fault `json:"fault,omitempty"`
}

func (s settings) describe(server string) control.Member {
	return control.Member{Name: server, Kubeconfig: filepath.Join(s.Dir, server, "kubeconfig")}
}

// serve runs the API servers and the controllers until ctx ends or a server dies.
func serve(ctx context.Context, self *daemon.Self, config settings) error {
	planes := map[string]*controlplane.Plane{}
	for _, server := range append([]string{hub}, config.Members...) {
		plane, err := controlplane.New(controlplane.Config{
			Name: server, Dir: filepath.Join(config.Dir, server), LogDir: filepath.Join(self.LogDir(), server),
			Binaries: map[string]string{controlplane.APIServer: config.APIServer},
			Flags:    map[string][]string{controlplane.APIServer: serverFlags(server)},
		})
		if err != nil {
			return fmt.Errorf("%s: %w", server, err)
		}
		defer plane.Close()
		planes[server] = plane
	}
	self.Doing(fmt.Sprintf("starting the API servers of a hub and %d members", len(config.Members)))
	starting, startCtx := errgroup.WithContext(ctx)
	for server, plane := range planes {
		starting.Go(func() error { return named(server, plane.Start(startCtx)) })
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	jobs, err := controllers(self.Log, config, planes)
	if err != nil {
		return err
	}
	running, ctx := errgroup.WithContext(ctx)
	for _, job := range jobs {
		running.Go(func() error { return job(ctx) })
	}
	for server, plane := range planes {
		running.Go(func() error {
			select {
			case <-plane.Done():
				return named(server, plane.Err())
			case <-ctx.Done():
				return nil
			}
		})
	}
	self.Started(memberSwitch(config.Members, planes))
	return running.Wait()
}

// serverFlags sets up an API server beside which no controller manager runs.
func serverFlags(server string) []string {
	// On the hub the flag makes a deletion's options show in the finalizers. In a member nobody would remove those.
	return []string{fmt.Sprintf("--enable-garbage-collector=%t", server == hub)}
}

func controllers(log *slog.Logger, config settings, planes map[string]*controlplane.Plane) (jobs []func(context.Context) error, err error) {
	federation := controller.Controller{Fault: config.Fault, Log: log}
	for _, server := range append([]string{hub}, config.Members...) {
		access, err := kube.Config(planes[server].EarlyKubeconfig()) // its token is quicker to check than a certificate
		if err != nil {
			return nil, err
		}
		namespaces := controller.Namespaces{Log: log.With("server", server)}
		if namespaces.Client, err = dynamic.NewForConfig(access); err != nil {
			return nil, err
		}
		if namespaces.Discovery, err = discovery.NewDiscoveryClientForConfig(access); err != nil {
			return nil, err
		}
		jobs = append(jobs, namespaces.Run)
		if server == hub {
			federation.Hub = namespaces.Client
		} else {
			federation.Members = append(federation.Members, controller.Member{Name: server, Client: namespaces.Client})
		}
	}
	return append(jobs, federation.Run), nil
}

// memberSwitch stops and starts members' API servers. Their data and addresses stay.
func memberSwitch(members []string, planes map[string]*controlplane.Plane) wire.Handler {
	return func(ctx context.Context, req wire.Request) (wire.Reply, error) {
		var err error
		switch {
		case !slices.Contains(members, req.Name):
			err = fmt.Errorf("the federation has no member %q; it has: %s", req.Name, strings.Join(members, ", "))
		case req.Verb == wire.VerbStopMember:
			err = planes[req.Name].StopComponent(ctx, controlplane.APIServer)
		case req.Verb == wire.VerbStartMember:
			err = planes[req.Name].StartComponent(ctx, controlplane.APIServer)
		default:
			err = errors.ErrUnsupported
		}
		return wire.Reply{}, err
	}
}

func named(server string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", server, err)
	}
	return nil
}
