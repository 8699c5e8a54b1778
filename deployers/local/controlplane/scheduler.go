package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/internal/kube"
)

// schedulerSettings scores 100 feasible nodes for each pod, which is the least that the scheduler allows.
const schedulerSettings = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
parallelism: %d
percentageOfNodesToScore: 1
`

// largeSchedulerSettings drops the spreading that pods get without asking. For each
// pod it counts every other pod in the cluster, so its cost grows with their square.
const largeSchedulerSettings = `profiles:
- schedulerName: default-scheduler
  pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List, defaultConstraints: []}}]
`

func (p *Plane) schedulerFlags() flags {
	theirs := p.userFlags(Scheduler)
	return append(servingFlags(Scheduler, theirs).overriddenBy(theirs).without("config"), "--config=scheduler.yaml")
}

// writeSchedulerSettings connects the user's configuration, or else ours, to this cluster.
func (p *Plane) writeSchedulerSettings() (err error) {
	text := fmt.Appendf(nil, schedulerSettings, min(16, max(1, runtime.GOMAXPROCS(0)/2)))
	if p.config.Nodes > largeCluster {
		text = append(text, largeSchedulerSettings...)
	}
	path, _ := p.userFlags(Scheduler).value("config")
	if path != "" {
		text, err = os.ReadFile(path)
	}
	if err == nil {
		text, p.schedulerName, err = connectScheduler(text)
	}
	if err != nil {
		return fmt.Errorf("read the scheduler's configuration %s: %w", path, err)
	}
	return os.WriteFile(p.path("scheduler.yaml"), text, 0o600)
}

// connectScheduler returns a KubeSchedulerConfiguration with our kubeconfig in it, and a scheduler name that it serves.
// The file's schema is that of the cluster's version, so every other field passes through unread.
func connectScheduler(text []byte) (_ []byte, name string, err error) {
	settings := map[string]any{}
	var named struct {
		Profiles []struct {
			SchedulerName string `json:"schedulerName"`
		} `json:"profiles"`
	}
	if err := cmp.Or(yaml.Unmarshal(text, &named), yaml.UnmarshalStrict(text, &settings)); err != nil {
		return nil, "", err
	}
	if settings["kind"] != "KubeSchedulerConfiguration" {
		return nil, "", fmt.Errorf("its kind is %q, not KubeSchedulerConfiguration", fmt.Sprint(settings["kind"]))
	}
	unstructured.RemoveNestedField(settings, "clientConnection", "kubeconfig")
	for _, field := range []struct {
		section, key string
		value        any
	}{
		{"clientConnection", "kubeconfig", Scheduler + ".kubeconfig"},
		{"clientConnection", "qps", int64(2000)},
		{"clientConnection", "burst", int64(4000)},
		{"leaderElection", "leaderElect", false},
	} {
		if settings[field.section] == nil {
			delete(settings, field.section)
		}
		if _, set, _ := unstructured.NestedFieldNoCopy(settings, field.section, field.key); !set {
			if err := unstructured.SetNestedField(settings, field.value, field.section, field.key); err != nil {
				return nil, "", err
			}
		}
	}
	var names []string
	for _, profile := range named.Profiles {
		names = append(names, cmp.Or(profile.SchedulerName, corev1.DefaultSchedulerName))
	}
	if name = corev1.DefaultSchedulerName; len(names) > 0 && !slices.Contains(names, name) {
		name = names[0]
	}
	text, err = yaml.Marshal(settings)
	return text, name, err
}

// WaitSchedulable waits until a pod gets a node, if there is a scheduler.
func (p *Plane) WaitSchedulable(ctx context.Context) error {
	if !slices.Contains(p.config.Components, Scheduler) {
		return nil
	}
	return p.awaitWork(ctx, Scheduler, func(ctx context.Context) error { return kube.WaitScheduledBy(ctx, p.client, p.schedulerName) })
}
