package bash

import (
	"errors"
	"net/netip"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
)

const (
	optionTree         = "tree"
	optionKubeconfig   = "kubeconfig"
	optionProvider     = "provider"
	optionProject      = "project"
	optionZone         = "zone"
	optionKeyFile      = "service-account"
	optionImageFamily  = "image-family"
	optionImageProject = "image-project"
	optionProxy        = "ssh-proxy"
	optionIPRange      = "cluster-ip-range"
	optionMatchVersion = "match-server-version"
	optionSettleTime   = "settle-time"
	optionLogScript    = "log-dump"
	optionLogBucket    = "logexporter-gcs-path"
	optionNodeLogging  = "node-logging"
	optionKubemark     = "kubemark"
	optionHollowNodes  = "hollow-nodes"
	optionKubemarkSize = "kubemark-master-size"
)

// pair is an option that the scripts read as a variable, which also stands in for an unset option.
type pair struct{ option, variable, help string }

func pairs() []pair {
	return []pair{
		{optionProvider, "KUBERNETES_PROVIDER", "the cloud"},
		{optionProject, "PROJECT", "the project; in a Prow job, one is leased by default"},
		{optionZone, "KUBE_GCE_ZONE", "the zone"},
		{"region", "REGION", "the region"},
		{"network", "KUBE_GCE_NETWORK", "the network"},
		{"instance-prefix", "KUBE_GCE_INSTANCE_PREFIX", "how the machines' names begin"},
		{optionKeyFile, "GOOGLE_APPLICATION_CREDENTIALS", "a key file to activate in gcloud"},
		{"node-image", "KUBE_NODE_OS_DISTRIBUTION", "the nodes' distribution"},
		{"master-image", "KUBE_MASTER_OS_DISTRIBUTION", "the control plane's distribution"},
		{"node-size", "NODE_SIZE", "the nodes' machine type"},
		{"master-size", "MASTER_SIZE", "the control plane's machine type"},
		{"runtime-config", "KUBE_RUNTIME_CONFIG", "API groups to switch on or off"},
	}
}

func sharedOptions() []deployers.Option {
	options := []deployers.Option{{
		Key: optionTree, Path: true, Help: "the Kubernetes tree (default: that of --extract or --build, else the working directory)",
	}}
	for _, p := range pairs() {
		options = append(options, deployers.Option{Key: p.option, Path: p.option == optionKeyFile, Help: p.help + " ($" + p.variable + ")"})
	}
	options = append(options,
		deployers.Option{Key: optionImageFamily, Help: "the nodes boot the newest image of this family"},
		deployers.Option{Key: optionImageProject, Help: "the project that holds that family"},
		deployers.Option{Key: optionProxy, Help: "the instance whose address becomes $KUBE_SSH_BASTION"},
		deployers.Option{
			Key: optionMatchVersion, Default: "true", Check: deployers.IsBool, Help: "whether $KUBECTL refuses a server of another version",
		},
		deployers.Option{
			Key: optionSettleTime, Default: "30s", Check: deployers.IsDuration, Help: "how long deleted resources may stay listed",
		},
	)
	return append(options, boskos.Options()...)
}

func logOptions() []deployers.Option {
	return []deployers.Option{
		{
			Key:  optionKubeconfig,
			Help: "the kubeconfig of a cluster that the run does not create (default: $KUBECONFIG, else ~/.kube/config)",
		},
		{Key: optionIPRange, Check: isRange, Help: "the pods' address range ($CLUSTER_IP_RANGE; default: by the number of nodes)"},
		{Key: optionLogScript, Default: "./cluster/log-dump/log-dump.sh", Help: "the script that collects logs, in the tree"},
		{Key: optionLogBucket, Help: "where nodes upload their logs"},
	}
}

func clusterOptions() []deployers.Option {
	return []deployers.Option{
		{Key: optionNodeLogging, Default: "false", Check: deployers.IsBool, Help: "whether nodes run a logging agent"},
		{Key: optionKubemark, Check: deployers.IsBool, Help: "whether a kubemark cluster runs on top; --kubemark sets it"},
		{Key: optionHollowNodes, Check: deployers.AtLeast(1), Help: "its nodes ($KUBEMARK_NUM_NODES, else 5); --kubemark-nodes sets it"},
		{Key: optionKubemarkSize, Help: "its control plane's machine type ($KUBEMARK_MASTER_SIZE)"},
	}
}

func isRange(value string) error {
	if _, err := netip.ParsePrefix(value); err != nil {
		return errors.New("want an address range, such as 10.64.0.0/14")
	}
	return nil
}
