// Package kind deploys clusters whose nodes are containers, with the kind library.
package kind

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/deployers/internal/upgradefault"
	"github.com/kubetest/kubetest/internal/pull"
	"github.com/kubetest/kubetest/signals/proc"
)

const deployment = "kind"

const (
	optionImage          = "image"
	optionUpgradeImage   = "upgrade-image"
	optionBaseImage      = "base-image"
	optionConfig         = "config"
	optionControlPlanes  = "control-planes"
	optionFeatureGates   = "feature-gates"
	optionRuntimeConfig  = "runtime-config"
	optionLoad           = "load"
	optionKubeconfigCopy = "kubeconfig-copy"
	optionReadyTime      = "ready-time"
	optionMirror         = "registry-mirror"
	optionLogTime        = "log-time"
	optionLogSize        = "log-size"
)

// Definition is --deployment=kind.
func Definition() deployers.Definition {
	return deployers.Definition{
		Name:    deployment,
		Summary: "real nodes in Docker, Podman or nerdctl containers",
		Options: []deployers.Option{
			{Key: optionImage, Help: "node image, or with --build the name to give it (default kindest/node:VERSION)"},
			{Key: optionUpgradeImage, Help: "node image that an upgrade takes the new version from (default kindest/node:VERSION)"},
			{Key: optionBaseImage, Help: "image that a built node image starts from (default kind's)"},
			{Key: optionConfig, Path: true, Help: "your own kind configuration file", Check: checkWith(readConfig)},
			{Key: optionControlPlanes, Help: "number of control-plane nodes (default 1)", Check: deployers.AtLeast(1)},
			{Key: optionFeatureGates, Help: "feature gates of every component: A=true,B=false", Check: checkWith(parseGates)},
			{Key: optionRuntimeConfig, Help: "the API server's --runtime-config: api/alpha=true", Check: checkWith(parseSwitches)},
			{Key: optionLoad, Help: "local images and image archives to load into the nodes, comma-separated"},
			{Key: optionKubeconfigCopy, Path: true, Help: "a kubeconfig that also gets the cluster's context, until it goes down"},
			{
				Key: optionReadyTime, Check: deployers.IsDuration,
				Help: "how long each component may take to become ready after kubeadm (default 2m)",
			},
			{Key: optionMirror, Help: "the URL of the registry that serves every image, by its path", Check: pull.CheckMirror},
			{Key: optionLogTime, Default: "1m", Help: "how long collecting one node's logs may take", Check: deployers.IsDuration},
			{Key: optionLogSize, Default: "512Mi", Help: "how much of one node's logs is kept", Check: checkWith(parseSize)},
			upgradefault.Option(),
		},
		Roles: append([]proc.Role{
			{Name: createRole, Main: create},
			{Name: buildRole, Main: buildImage},
			{Name: guardRole, Main: guard},
			daemon.Role(cacheRole, serveCache),
		}, wayIn().Roles()...),
		DownTime: 3 * time.Minute,
		New:      func(host deployers.Host) deployers.Deployer { return deployer{host: host, procRoot: "/proc"} },
	}
}

type deployer struct {
	host     deployers.Host
	procRoot string
}

func checkWith[T any](parse func(string) (T, error)) func(string) error {
	return func(value string) error {
		_, err := parse(value)
		return err
	}
}

func parseSize(value string) (int64, error) {
	size, err := resource.ParseQuantity(value)
	if err != nil || size.Value() < 1<<10 {
		return 0, errors.New("want a size of 1Ki or more, such as 100Mi")
	}
	return size.Value(), nil
}
