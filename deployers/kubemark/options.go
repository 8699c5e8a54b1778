package kubemark

import (
	"errors"
	"net/url"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/local/hollow"
)

func ownOptions(bases []deployers.Definition) []deployers.Option {
	var names []string
	for _, base := range bases {
		names = append(names, base.Name)
	}
	base := deployers.Option{
		Key: "base", Help: "the deployment that makes the control plane; its options apply", Check: deployers.OneOf(names...),
	}
	if len(names) > 0 {
		base.Default = names[0]
	}
	return append([]deployers.Option{
		base,
		{
			Key: "hollow-nodes", Default: "10", Help: "the number of hollow nodes; --kubemark-nodes sets it",
			Check: hollow.Between(1, hollow.MaxNodes),
		},
		{
			Key: "hollow-runtime", Default: "builtin", Check: deployers.OneOf("builtin", "upstream"),
			Help: "builtin, which holds thousands of nodes in a process, or upstream, Kubernetes' kubemark binary with a process for each",
		},
		{
			Key:   "hollow-taint",
			Help:  "whether only pods that tolerate " + hollow.Label + " run on hollow nodes; by default, where the base has real ones",
			Check: deployers.IsBool,
		},
		{Key: "hollow-image", Help: "run the hollow nodes in pods of this image, whose entry point is kubetest"},
		{
			Key: "hollow-nodes-per-pod", Default: "500", Help: "with hollow-image: the most nodes that a pod carries",
			Check: hollow.Between(1, hollow.MaxNodes),
		},
		{Key: "host-kubeconfig", Path: true, Help: "with hollow-image: the cluster that runs the pods; by default the base itself"},
		{
			Key: "hollow-api-server", Help: "with host-kubeconfig: the base's URL as the pods reach it; by default that of its kubeconfig",
			Check: checkURL,
		},
	}, hollow.Options()...)
}

// options adds those of every base. Which base applies is known only later, so
// here they have no default, and a value need only suit one base.
func options(bases []deployers.Definition) []deployers.Option {
	all := ownOptions(bases)
	own := len(all)
	for _, base := range bases {
		for _, option := range base.Options {
			switch at := index(all, option.Key); {
			case at < 0:
				all = append(all, deployers.Option{
					Key: option.Key, Help: "base " + base.Name + ": " + option.Help, Path: option.Path, Check: option.Check,
				})
			case at >= own:
				all[at].Check = either(all[at].Check, option.Check)
			}
		}
	}
	return all
}

func index(options []deployers.Option, key string) int {
	return slices.IndexFunc(options, func(o deployers.Option) bool { return o.Key == key })
}

func either(a, b func(string) error) func(string) error {
	if a == nil || b == nil {
		return nil
	}
	return func(value string) error {
		if a(value) == nil {
			return nil
		}
		return b(value)
	}
}

func checkURL(value string) error {
	if parsed, err := url.Parse(value); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return errors.New("want a URL such as https://control-plane.example.com:6443")
	}
	return nil
}
