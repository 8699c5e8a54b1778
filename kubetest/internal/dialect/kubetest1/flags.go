// Package kubetest1 is the old kubetest's command line: its flags, its
// variables, and the steps that it made of a Kubernetes tree's scripts.
package kubetest1

import (
	"slices"
	"time"

	"github.com/kubetest/kubetest/kubetest/internal/config"
)

type (
	text   = config.Setting[string]
	toggle = config.Setting[bool]
)

// Flags are the old flags that still do their job, declared as config.Document declares today's.
// One with a "sets" tag sets that option of the deployer; "on" lists where the option means what the flag does.
type Flags struct {
	Provider        text                          `key:"provider" arg:"CLOUD" help:"the cloud, as $KUBERNETES_PROVIDER; makes --deployment=bash and --suite=kubernetes the defaults"`
	ExtractSource   toggle                        `key:"extract-source" help:"unpack the release's source too"`
	StageSuffix     text                          `key:"stage-suffix" arg:"TEXT" is:"no-rerun" help:"add this text to the staged version"`
	NoDuplicate     toggle                        `key:"no-allow-dup" is:"no-rerun" help:"refuse to stage over an existing build"`
	Soak            toggle                        `key:"soak" help:"add --up if the cluster is absent or older than --soak-duration"`
	SoakAge         config.Setting[time.Duration] `key:"soak-duration" default:"168h0m0s" help:"the age at which --soak replaces a cluster"`
	TestCmdName     text                          `key:"test-cmd-name" arg:"NAME" for:"command" help:"the name of --test-cmd's step"`
	PreTest         text                          `key:"pre-test-cmd" arg:"COMMAND" for:"tests" help:"run this command before the tests; split at white space"`
	PostTest        text                          `key:"post-test-cmd" arg:"COMMAND" help:"run this command after teardown; its failure does not fail the run"`
	NodeTests       toggle                        `key:"node-tests" for:"suites" help:"make --test run the node tests, with --test_args as Ginkgo's flags"`
	NodeArgs        text                          `key:"node-args" arg:"FLAGS" for:"suites" is:"verbatim" help:"flags for run_remote.go, split at white space"`
	NodeTestArgs    text                          `key:"node-test-args" arg:"FLAGS" for:"suites" is:"verbatim" help:"flags for the node suite"`
	Skew            toggle                        `key:"skew" for:"suites" help:"make --test run the tests of the first of two --extract values"`
	UpgradeArgs     text                          `key:"upgrade_args" arg:"FLAGS" for:"suites" is:"verbatim" help:"first run that release's tests, serially, with these flags"`
	PreTestDump     text                          `key:"dump-pre-test-logs" arg:"DIRECTORY" path:"always" help:"also collect logs before the tests, into this directory"`
	SkipDump        toggle                        `key:"skip-dump-cluster-logs" help:"collect logs only after a failed Up"`
	MetadataSources text                          `key:"metadata-sources" arg:"FILES" default:"images.json" help:"JSON files of the run directory to add to metadata.json, comma-separated"`

	GCPProject              text   `key:"gcp-project" sets:"project" on:"google" help:"sets --option project"`
	GCPProjectType          text   `key:"gcp-project-type" sets:"project-type" on:"google" help:"sets --option project-type"`
	BoskosWaitDuration      text   `key:"boskos-wait-duration" sets:"boskos-wait" help:"sets --option boskos-wait"`
	GCPZone                 text   `key:"gcp-zone" sets:"zone" on:"google" help:"sets --option zone"`
	GCPRegion               text   `key:"gcp-region" sets:"region" on:"google" help:"sets --option region"`
	GCPNetwork              text   `key:"gcp-network" sets:"network" on:"google" help:"sets --option network"`
	GCPServiceAccount       text   `key:"gcp-service-account" sets:"service-account" on:"google" path:"always" help:"sets --option service-account"`
	GCPNodeImage            text   `key:"gcp-node-image" sets:"node-image" on:"google" help:"sets --option node-image"`
	GCPMasterImage          text   `key:"gcp-master-image" sets:"master-image" on:"google" help:"sets --option master-image"`
	GCPNodeSize             text   `key:"gcp-node-size" sets:"node-size" on:"google" help:"sets --option node-size"`
	GCPMasterSize           text   `key:"gcp-master-size" sets:"master-size" on:"google" help:"sets --option master-size"`
	GCPSSHProxyInstanceName text   `key:"gcp-ssh-proxy-instance-name" sets:"ssh-proxy" help:"sets --option ssh-proxy"`
	ImageFamily             text   `key:"image-family" sets:"image-family" help:"sets --option image-family"`
	ImageProject            text   `key:"image-project" sets:"image-project" help:"sets --option image-project"`
	AWSRegion               text   `key:"aws-region" sets:"region" on:"aws" help:"sets --option region"`
	GKEReleaseChannel       text   `key:"gke-release-channel" sets:"release-channel" help:"sets --option release-channel"`
	RuntimeConfig           text   `key:"runtime-config" sets:"runtime-config" help:"sets --option runtime-config"`
	ClusterIPRange          text   `key:"cluster-ip-range" sets:"cluster-ip-range" help:"sets --option cluster-ip-range"`
	CheckVersionSkew        toggle `key:"check-version-skew" sets:"match-server-version" default:"true" help:"sets --option match-server-version"`
	LogexporterGCSPath      text   `key:"logexporter-gcs-path" sets:"logexporter-gcs-path" help:"sets --option logexporter-gcs-path"`
	BashNodeLogging         toggle `key:"bash-node-logging" sets:"node-logging" help:"sets --option node-logging"`
	Kubemark                toggle `key:"kubemark" sets:"kubemark" help:"sets --option kubemark"`
	KubemarkMasterSize      text   `key:"kubemark-master-size" sets:"kubemark-master-size" help:"sets --option kubemark-master-size"`
	KindNodeImage           text   `key:"kind-node-image" sets:"image" on:"kind" help:"sets --option image"`
	KindBaseImage           text   `key:"kind-base-image" sets:"base-image" on:"kind" help:"sets --option base-image"`
	KindConfigPath          text   `key:"kind-config-path" sets:"config" on:"kind" path:"always" help:"sets --option config"`
	KindKubeconfigPath      text   `key:"kind-kubeconfig-path" sets:"kubeconfig-copy" on:"kind" path:"always" help:"sets --option kubeconfig-copy"`
}

// Syntax has the old names of today's flags. The old wrappers repeat flags on purpose.
func (f *Flags) Syntax() config.Syntax {
	return config.Syntax{
		Aliases: []config.Alias{
			{Name: "gcp-nodes", Flag: "nodes"}, {Name: "kind-cluster-name", Flag: "cluster"},
			{Name: "ginkgo-focus", Flag: "focus"}, {Name: "ginkgo-skip", Flag: "skip"},
			{Name: "gke-down-timeout", Flag: "down-timeout"}, {Name: "verbose-commands", Flag: "verbose"},
		},
		Refuse: refuse, Repeats: f.Provider.Says(),
	}
}

// scripted reports whether a deployment works in a Kubernetes tree, by its scripts.
func scripted(deployment string) bool {
	return slices.Contains([]string{"bash", "node", "none"}, deployment)
}
