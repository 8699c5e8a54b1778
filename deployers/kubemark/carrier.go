package kubemark

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	podRole    = "kubemark-pod"
	secretName = "kubeconfig"
	secretDir  = "/etc/kubetest"
	sliceLabel = "kubetest.io/slice"
)

// servePod is what a carrier pod runs. Its successor adopts its nodes, so it leaves them registered.
func servePod(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return errors.New("want a kubeconfig and the settings")
	}
	var s settings
	if err := json.Unmarshal([]byte(args[1]), &s); err != nil {
		return fmt.Errorf("read the settings: %w", err)
	}
	client, err := kube.Client(args[0])
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	log.Info("carrying hollow nodes", "first", s.Nodes.Name(s.Nodes.First), "count", s.Count)
	return hollow.New(client, s.Nodes, log).Run(ctx, s.Count)
}

// carrier returns the Deployment of one pod that carries count nodes from first
// up. Each slice has its own, since the pods of one Deployment cannot be told apart.
func (l layout) carrier(first, count int) (*appsv1.Deployment, error) {
	s := settings{Nodes: l.nodes, Count: count}
	simulation, err := l.savedSimulation()
	if err != nil {
		return nil, err
	}
	s.Nodes.First, s.Nodes.Simulate = first, simulation
	encoded, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	labels := map[string]string{sliceLabel: strconv.Itoa(first)}
	realNodes := corev1.NodeSelectorRequirement{Key: hollow.Label, Operator: corev1.NodeSelectorOpDoesNotExist}
	pod := corev1.PodSpec{
		AutomountServiceAccountToken: new(false), TerminationGracePeriodSeconds: new(int64(5)),
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{realNodes}}},
		}}},
		Volumes: []corev1.Volume{{
			Name: secretName, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secretName}},
		}},
		Containers: []corev1.Container{{
			Name: "nodes", Image: l.ref.Options["hollow-image"], ImagePullPolicy: corev1.PullIfNotPresent,
			Args:                     proc.Self(podRole, secretDir+"/"+secretName, string(encoded)).Args,
			VolumeMounts:             []corev1.VolumeMount{{Name: secretName, MountPath: secretDir, ReadOnly: true}},
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
			}},
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(65534)),
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
				Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}},
	}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "nodes-" + strconv.Itoa(first), Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
		},
	}, nil
}
