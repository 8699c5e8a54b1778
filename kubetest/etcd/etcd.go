// Package etcd lets the kubetest binary, which holds an etcd server anyway, act as the etcd
// program. That is what envtest suites get, so that they need no download besides Kubernetes.
package etcd

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"go.etcd.io/etcd/api/v3/version"
	"go.etcd.io/etcd/pkg/v3/flags"
	"go.etcd.io/etcd/server/v3/embed"
)

// Main runs a server with etcd's own flags until SIGINT or SIGTERM, and returns the exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, args); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "etcd:", err)
		return 1
	}
	return 0
}

func run(ctx context.Context, args []string) error {
	config, set := embed.NewConfig(), flag.NewFlagSet("etcd", flag.ContinueOnError)
	config.AddFlags(set)
	set.StringVar(&config.ClusterState, "initial-cluster-state", config.ClusterState, "Initial cluster state: new or existing.")
	printVersion := set.Bool("version", false, "Print the version and exit.")
	if err := set.Parse(args); err != nil {
		return err
	}
	if set.NArg() > 0 {
		return fmt.Errorf("%q is not a flag", set.Arg(0))
	}
	if *printVersion {
		fmt.Println("etcd Version:", version.Version)
		return nil
	}
	complete(config, set)
	server, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	defer server.Close()
	select {
	case <-ctx.Done():
		return nil
	case <-server.Server.StopNotify():
		return errors.New("the server stopped")
	case err := <-server.Err():
		return err
	}
}

// complete copies the flags that AddFlags defines but leaves to its caller.
func complete(config *embed.Config, set *flag.FlagSet) {
	config.ListenPeerUrls = flags.UniqueURLsFromFlag(set, "listen-peer-urls")
	config.AdvertisePeerUrls = flags.UniqueURLsFromFlag(set, "initial-advertise-peer-urls")
	config.ListenClientUrls = flags.UniqueURLsFromFlag(set, "listen-client-urls")
	config.ListenClientHttpUrls = flags.UniqueURLsFromFlag(set, "listen-client-http-urls")
	config.AdvertiseClientUrls = flags.UniqueURLsFromFlag(set, "advertise-client-urls")
	config.ListenMetricsUrls = flags.UniqueURLsFromFlag(set, "listen-metrics-urls")
	config.CipherSuites = flags.StringsFromFlag(set, "cipher-suites")
	config.LogOutputs = flags.UniqueStringsFromFlag(set, "log-outputs")
	if !flags.IsSet(set, "initial-cluster") {
		config.InitialCluster = config.InitialClusterFromName(config.Name)
	}
	if config.Dir == "" {
		config.Dir = config.Name + ".etcd"
	}
	if !flags.IsSet(set, "heartbeat-interval") && !flags.IsSet(set, "election-timeout") && !flags.IsSet(set, "initial-cluster") {
		// A lone member has nobody to wait for, but would wait up to a second before it elects itself.
		config.TickMs, config.ElectionMs = 10, 100
	}
}
