package local

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/upgradefault"
	"github.com/kubetest/kubetest/deployers/local/controlplane"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/internal/pull"
)

const (
	optionPull   = "pull"
	optionMirror = "registry-mirror"
)

func options() []deployers.Option {
	return append(hollow.Options(),
		deployers.Option{Key: optionPull, Help: "pull and really run each image that no simulate rule matches", Check: deployers.IsBool},
		deployers.Option{Key: optionMirror, Help: "the URL of the registry that serves every image, by its path", Check: pull.CheckMirror},
		deployers.Option{Key: "feature-gates", Help: "feature gates for every component: NAME=BOOL, comma-separated"},
		deployers.Option{
			Key: "apiserver-flags", Help: "more flags for kube-apiserver, space-separated", Check: checkFlags(controlplane.APIServer),
		},
		deployers.Option{
			Key: "controller-manager-flags", Help: "more flags for kube-controller-manager, space-separated",
			Check: checkFlags(controlplane.ControllerManager),
		},
		deployers.Option{
			Key: "scheduler-flags", Help: "more flags for kube-scheduler, space-separated", Check: checkFlags(controlplane.Scheduler),
		},
		deployers.Option{Key: "scheduler-config", Help: "a KubeSchedulerConfiguration; kubetest adds the kubeconfig", Path: true},
		deployers.Option{
			Key: "disable-controllers",
			Help: "controllers that do not run, comma-separated: names such as deployment or garbagecollector, " +
				"all for the whole controller manager, or scheduler",
		},
		deployers.Option{
			Key: "audit-log", Help: "record who made each request, in audit.log among the cluster's logs", Check: deployers.IsBool,
		},
		deployers.Option{Key: "audit-policy", Help: "an audit policy of your own; it implies audit-log", Path: true},
		upgradefault.Option(),
		deployers.Option{
			Key: "ready-time", Check: deployers.IsDuration,
			Help: "how long each component may take to become ready (default " + controlplane.DefaultReadyTime.String() + ")",
		},
		deployers.Option{Key: "etcd-binary", Help: "an etcd to run in place of the embedded one", Path: true},
		deployers.Option{
			Key: "foreign-nodes", Check: hollow.Between(0, hollow.MaxNodes),
			Help: "size the control plane for this many nodes that something else registers; --nodes then defaults to none",
		})
}

func checkFlags(component string) func(string) error {
	return func(value string) error {
		for word := range strings.FieldsSeq(value) {
			if err := controlplane.CheckFlag(component, word); err != nil {
				return err
			}
		}
		return nil
	}
}

// The values of disable-controllers that stand for a whole component.
const (
	allControllers = "all"
	scheduler      = "scheduler"
)

func components(options deployers.Options) []string {
	names, disabled := []string{controlplane.APIServer}, options.List("disable-controllers")
	if !slices.Contains(disabled, allControllers) {
		names = append(names, controlplane.ControllerManager)
	}
	if !slices.Contains(disabled, scheduler) {
		names = append(names, controlplane.Scheduler)
	}
	return names
}

func planeConfig(ref deployers.Ref, want deployers.Spec) (controlplane.Config, error) {
	options := ref.Options
	flags, err := componentFlags(options)
	return controlplane.Config{
		Name: ref.Name, Dir: filepath.Join(daemonOf(ref).Dir(), "control-plane"), LogDir: daemonOf(ref).LogDir(), CacheDir: want.CacheDir,
		Components: components(options), Binaries: want.Binaries, EtcdBinary: options["etcd-binary"], Flags: flags,
		DisabledControllers: slices.DeleteFunc(options.List("disable-controllers"), func(name string) bool { return name == scheduler }),
		ReadyTime:           options.Duration("ready-time"),
		Audit:               options.Bool("audit-log") || options["audit-policy"] != "", AuditPolicy: options["audit-policy"],
	}, err
}

func componentFlags(options deployers.Options) (map[string][]string, error) {
	flags := map[string][]string{}
	if path := options["scheduler-config"]; path != "" {
		flags[controlplane.Scheduler] = []string{"--config=" + path}
	}
	for component, key := range map[string]string{
		controlplane.APIServer:         "apiserver-flags",
		controlplane.ControllerManager: "controller-manager-flags",
		controlplane.Scheduler:         "scheduler-flags",
	} {
		if gates := options.List("feature-gates"); len(gates) > 0 {
			flags[component] = append(flags[component], "--feature-gates="+strings.Join(gates, ","))
		}
		for word := range strings.FieldsSeq(options[key]) {
			word, err := absolute(word)
			if err != nil {
				return nil, err
			}
			flags[component] = append(flags[component], word)
		}
	}
	return flags, nil
}

// absolute completes the path in a flag that names a file, since the components run in another directory.
func absolute(word string) (string, error) {
	name, value, _ := strings.Cut(word, "=")
	namesFile := strings.HasSuffix(name, "file") || strings.HasSuffix(name, "-config") && name != "--runtime-config" ||
		name == "--audit-log-path"
	if !namesFile || value == "" || value == "-" {
		return word, nil
	}
	path, err := filepath.Abs(value)
	return name + "=" + path, err
}
