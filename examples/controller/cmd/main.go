// Command manager is the operator of Greetings.
package main

import (
	"errors"
	"flag"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	v1 "example.com/controller/api/v1"
	"example.com/controller/internal/greeting"
)

func main() {
	elect := flag.Bool("leader-elect", false, "let only one replica reconcile at a time")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	if err := run(*elect); err != nil {
		ctrl.Log.Error(err, "the manager failed")
		os.Exit(1)
	}
}

func run(elect bool) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1.AddToScheme(scheme)); err != nil {
		return err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme: scheme, HealthProbeBindAddress: ":8081", Metrics: metrics.Options{BindAddress: "0"},
		LeaderElection: elect, LeaderElectionID: "greeter",
	})
	if err != nil {
		return err
	}
	err = errors.Join(greeting.Setup(manager), manager.AddReadyzCheck("webhook", manager.GetWebhookServer().StartedChecker()))
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
