package local

import (
	"fmt"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/controlplane"
	"github.com/kubetest/kubetest/deployers/internal/hollow"
)

func options() []deployers.Option {
	return append(hollow.Options(),
		deployers.Option{Key: "feature-gates", Help: "feature gates for every component: NAME=BOOL, comma-separated"},
		deployers.Option{Key: "apiserver-flags", Help: "more flags for kube-apiserver, space-separated", Check: checkFlags},
		deployers.Option{Key: "controller-manager-flags", Help: "more flags for kube-controller-manager, space-separated", Check: checkFlags},
		deployers.Option{Key: "scheduler-flags", Help: "more flags for kube-scheduler, space-separated", Check: checkFlags},
		deployers.Option{Key: "etcd-binary", Help: "an etcd to run in place of the embedded one", Path: true},
		deployers.Option{
			Key: "foreign-nodes", Check: hollow.Between(0, hollow.MaxNodes),
			Help: "size the control plane for this many nodes that something else registers; --nodes then defaults to none",
		})
}

func checkFlags(value string) error {
	for _, word := range strings.Fields(value) {
		if !strings.HasPrefix(word, "-") {
			return fmt.Errorf("%q is not a flag; write each as --name=value, without spaces", word)
		}
	}
	return nil
}

func componentFlags(options deployers.Options) map[string][]string {
	flags := map[string][]string{}
	for component, key := range map[string]string{
		controlplane.APIServer:         "apiserver-flags",
		controlplane.ControllerManager: "controller-manager-flags",
		controlplane.Scheduler:         "scheduler-flags",
	} {
		if gates := options.List("feature-gates"); len(gates) > 0 {
			flags[component] = []string{"--feature-gates=" + strings.Join(gates, ",")}
		}
		flags[component] = append(flags[component], strings.Fields(options[key])...)
	}
	return flags
}
