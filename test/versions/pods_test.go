//go:build versions

package versions_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// podFeature is a pod that uses a feature gate, and a pattern for the YAML of its status.
type podFeature struct {
	gate, spec string
	// resize, if set, is a patch for the pod once it runs.
	resize string
	want   string
}

const (
	plain   = "containers: [{name: c, image: mine}]"
	running = "phase: Running"
	mounted = "containers: [{name: c, image: mine, volumeMounts: [{name: v, mountPath: /v, readOnly: true}]}], volumes: [{name: v, %s}]"
	ruled   = "restartPolicy: Never, containers: [{name: fails, image: mine, restartPolicy: Never, " +
		"restartPolicyRules: [{action: %s, exitCodes: {operator: In, values: [42]}}]}, {name: c, image: mine, restartPolicy: Always}]"
	small = "resources: {requests: {cpu: 100m}}"
	large = `"resources": {"requests": {"cpu": "200m"}}`
	rules = "--simulate=[{container: fails, exit: 42, after: 1s}, {container: slow, after: 1h}, {}]"
)

func podFeatures() []podFeature {
	projected := func(source string) string { return fmt.Sprintf(mounted, "projected: {sources: [{"+source+"}]}") }
	return []podFeature{
		{gate: "PodReadyToStartContainersCondition", spec: plain, want: `"True"\s+type: PodReadyToStartContainers`},
		{gate: "RecursiveReadOnlyMounts", spec: fmt.Sprintf(mounted, "emptyDir: {}"), want: "recursiveReadOnly: Disabled"},
		{gate: "SupplementalGroupsPolicy", spec: "securityContext: {supplementalGroupsPolicy: Strict}, " + plain, want: running},
		{gate: "UserNamespacesSupport", spec: "hostUsers: false, " + plain, want: running},
		{gate: "PodObservedGenerationTracking", spec: plain, want: "(?m)^observedGeneration: 1"},
		{gate: "PodLevelResources", spec: "resources: {requests: {cpu: 100m}}, " + plain, want: running},
		{gate: "HostnameOverride", spec: "hostnameOverride: other, " + plain, want: running},
		{gate: "ImageVolume", spec: fmt.Sprintf(mounted, "image: {reference: data}"), want: running},
		{
			gate: "EnvFiles", want: running,
			spec: "containers: [{name: c, image: mine, env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: env, key: A}}}]}], " +
				"volumes: [{name: v, emptyDir: {}}]",
		},
		{
			gate: "ContainerRestartRules", spec: fmt.Sprintf(ruled, "Restart"),
			want: `name: fails\s+ready: \w+\s+(resources: {}\s+)?restartCount: [1-9]`,
		},
		{
			gate: "RestartAllContainersOnContainerExits", spec: fmt.Sprintf(ruled, "RestartAllContainers"),
			want: `name: c\s+ready: \w+\s+resources: {}\s+restartCount: [1-9]`,
		},
		{
			gate: "InPlacePodVerticalScaling", spec: "containers: [{name: c, image: mine, " + small + "}]",
			resize: `{"spec": {"containers": [{"name": "c", ` + large + `}]}}`, want: `requests:\s+cpu: 200m`,
		},
		{
			gate: "InPlacePodVerticalScalingInitContainers", spec: "initContainers: [{name: slow, image: mine, " + small + "}], " + plain,
			resize: `{"spec": {"initContainers": [{"name": "slow", ` + large + `}]}}`, want: `requests:\s+cpu: 200m`,
		},
		{
			gate: "InPlacePodLevelResourcesVerticalScaling", spec: small + ", " + plain,
			resize: `{"spec": {` + large + `}}`, want: `(?m)^resources:\s+requests:\s+cpu: 200m`,
		},
		{
			gate: "ClusterTrustBundleProjection", want: running,
			spec: projected("clusterTrustBundle: {name: none, path: ca, optional: true}"),
		},
	}
}

// TestHollowNodesHaveWhatTheVersionTurnsOn takes the gates from the API server, so it needs no list of them by version.
func TestHollowNodesHaveWhatTheVersionTurnsOn(t *testing.T) {
	onEachVersion(t, func(t *testing.T, extract string) {
		s := clitest.New(t)
		s.Run(extract, "--up", "--nodes=1", rules).Expect(0)
		client, err := kube.Client(strings.TrimSpace(s.Run("kubeconfig").Expect(0).Stdout))
		check(t, err)
		on := enabledGates(t, client)

		node, err := client.CoreV1().Nodes().Get(t.Context(), "node-0", metav1.GetOptions{})
		check(t, err)
		want := nodedeclaredfeatures.DefaultFramework.DiscoverNodeFeatures(&nodedeclaredfeatures.NodeConfiguration{FeatureGates: on})
		want = slices.DeleteFunc(want, func(name string) bool { return name == "ExtendWebSocketsToKubelet" }) // how streams travel
		if !slices.Equal(node.Status.DeclaredFeatures, want) {
			t.Errorf("the node declares %v, and a kubelet %v", node.Status.DeclaredFeatures, want)
		}

		for _, feature := range podFeatures() {
			if on[feature.gate] {
				t.Run(feature.gate, func(t *testing.T) { feature.try(t, client) })
			}
		}
		if on["PodCertificateRequest"] {
			t.Run("signers", func(t *testing.T) { trySigners(t, client) })
		}
	})
}

type gates map[string]bool

func (g gates) Enabled(name string) bool { return g[name] }

func enabledGates(t *testing.T, client kubernetes.Interface) gates {
	metrics, err := client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
	check(t, err)
	on := gates{}
	for _, match := range regexp.MustCompile(`(?m)^kubernetes_feature_enabled\{name="(\w+)".* 1$`).FindAllSubmatch(metrics, -1) {
		on[string(match[1])] = true
	}
	if !on["PodReadyToStartContainersCondition"] {
		t.Fatalf("the metrics name only these gates: %v", on)
	}
	return on
}

func (f podFeature) try(t *testing.T, client kubernetes.Interface) {
	name := createPod(t, client, f.spec)
	if f.resize != "" {
		awaitStatus(t, client, name, `running:`)
		_, err := client.CoreV1().Pods(metav1.NamespaceDefault).
			Patch(t.Context(), name, types.StrategicMergePatchType, []byte(f.resize), metav1.PatchOptions{}, "resize")
		check(t, err)
	}
	awaitStatus(t, client, name, f.want)
}

func createPod(t *testing.T, client kubernetes.Interface, spec string) (name string) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-"}}
	check(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &pod.Spec))
	pod, err := client.CoreV1().Pods(metav1.NamespaceDefault).Create(t.Context(), pod, metav1.CreateOptions{})
	check(t, err)
	return pod.Name
}

func awaitStatus(t *testing.T, client kubernetes.Interface, name, pattern string) {
	t.Helper()
	await(t, "a status that matches "+pattern, func(ctx context.Context) error {
		pod, err := client.CoreV1().Pods(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		status, err := yaml.Marshal(pod.Status)
		if err == nil && !regexp.MustCompile(pattern).Match(status) {
			return errors.New(string(status))
		}
		return err
	})
}

func await(t *testing.T, what string, condition func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	check(t, kube.Until(ctx, what, condition))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
