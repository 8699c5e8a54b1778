//go:build moto

package cloudtest

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/local"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// The real cloud controller and disk driver run as our manifests say, with the rights of a replica.
func TestTheRealControllersAgainstMoto(t *testing.T) {
	w, front := newMotoWorld(t)
	empty := w.list(t)
	ref := w.up(t, "subject")
	bare := w.list(t)
	r := newReplica(t, w, front)

	plane, _, _ := deployertest.Up(t, deployertest.Config{Definition: local.Definition(), Spec: deployers.Spec{
		NoNodes: true, Version: clitest.DefaultVersion,
		Binaries: clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler"),
	}})
	client, err := kube.Client(plane.Kubeconfig())
	check(t, err)
	worker := r.instance("kt-subject-node-1")
	zone, id := element(worker, "availabilityZone"), element(worker, "instanceId")
	registerNode(t, client, w.guests.Scripts()["kt-subject-node-1"], id)

	var config corev1.ConfigMap
	var controller appsv1.DaemonSet
	w.manifest(t, "configmaps/cloud-config", &config)
	w.manifest(t, "daemonsets/cloud-controller-manager", &controller)
	file := filepath.Join(t.TempDir(), "config")
	check(t, os.WriteFile(file, []byte(config.Data["config"]), 0o600))
	// A later flag wins. These stand in for the pod's volume, service account and port.
	stopController := r.start(controller.Spec.Template.Spec.Containers[0],
		"--cloud-config="+file, "--kubeconfig="+plane.Kubeconfig(), "--secure-port=0")

	r.await("the node to be initialized", func() bool {
		node, err := client.CoreV1().Nodes().Get(bounded(t), "kt-subject-node-1", metav1.GetOptions{})
		return err == nil && node.Labels[corev1.LabelTopologyZone] == zone &&
			!slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == uninitialized })
	})
	services := client.CoreV1().Services(metav1.NamespaceDefault)
	expose := func(name, kind string) {
		_, err := services.Create(bounded(t), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Annotations: map[string]string{"service.beta.kubernetes.io/aws-load-balancer-type": kind},
			},
			Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
		}, metav1.CreateOptions{})
		check(t, err)
		r.await("the balancer of "+name, func() bool {
			service, err := services.Get(bounded(t), name, metav1.GetOptions{})
			return err == nil && len(service.Status.LoadBalancer.Ingress) > 0
		})
	}
	expose("deleted", "")
	equal(t, "what a Service gets", w.kindsSince(t, bare), map[string]int{"classic-balancer": 1, "security-group": 1})
	mentions(t, front.ask("elasticloadbalancing", "Version=2012-06-01&Action=DescribeLoadBalancers"), "<InstanceId>"+id)
	// No NodePort is open, so the balancer has only the controller's rule to go by.
	nodeGroup := front.ask("ec2", "Action=DescribeSecurityGroups&Filter.1.Name=group-name&Filter.1.Value.1=kt-subject-nodes")
	mentions(t, nodeGroup, "<groups><item>")
	check(t, services.Delete(bounded(t), "deleted", metav1.DeleteOptions{}))
	r.await("the Service to go", func() bool {
		_, err := services.Get(bounded(t), "deleted", metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
	equal(t, "after the Service", w.list(t), bare)
	expose("classic", "")
	expose("network", "nlb")
	stopController()

	volume := useDisks(t, w, r, zone, id)
	disks := w.deployer().(deployers.DiskManager)
	disk, err := disks.Disk(bounded(t), ref, volume)
	check(t, err)
	equal(t, "the disk", disk, control.Disk{Exists: true, AttachedTo: []string{"kt-subject-node-1"}})
	for range 2 {
		check(t, disks.DetachDisk(bounded(t), ref, volume, "kt-subject-node-1"))
	}

	equal(t, "what the controllers leave", w.kindsSince(t, bare),
		map[string]int{"classic-balancer": 1, "security-group": 1, "balancer": 1, "target-group": 1, "volume": 1})
	check(t, w.deployer().Down(bounded(t), ref))
	equal(t, "after Down", w.list(t), empty)
}

const uninitialized = "node.cloudprovider.kubernetes.io/uninitialized"

// registerNode does what the kubelet of a startup script would.
func registerNode(t *testing.T, client kubernetes.Interface, script, instance string) {
	providerID := regexp.MustCompile(`provider-id, value: "(.*)"`).FindStringSubmatch(script)[1]
	_, err := client.CoreV1().Nodes().Create(bounded(t), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: regexp.MustCompile(`(?m)^node=(.*)`).FindStringSubmatch(script)[1]},
		Spec: corev1.NodeSpec{
			ProviderID: strings.ReplaceAll(providerID, "@INSTANCE@", instance),
			Taints:     []corev1.Taint{{Key: uninitialized, Value: "true", Effect: corev1.TaintEffectNoSchedule}},
		},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{})
	check(t, err)
}

// useDisks plays the driver's sidecars. One volume goes through its whole life, and another stays attached.
func useDisks(t *testing.T, w *world, r *replica, zone, instance string) (attached string) {
	var deployment appsv1.Deployment
	w.manifest(t, "deployments/disk-controller", &deployment)
	socket := "unix://" + filepath.Join(t.TempDir(), "csi")
	defer r.start(deployment.Spec.Template.Spec.Containers[0], "--endpoint="+socket)()
	connection, err := grpc.NewClient(socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	defer connection.Close()
	driver := csi.NewControllerClient(connection)
	r.await("the driver", func() bool {
		_, err := driver.ControllerGetCapabilities(bounded(t), &csi.ControllerGetCapabilitiesRequest{})
		return err == nil
	})
	use := &csi.VolumeCapability{
		AccessType: &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{}},
		AccessMode: &csi.VolumeCapability_AccessMode{Mode: csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER},
	}
	attach := func(name string) string {
		made, err := driver.CreateVolume(bounded(t), &csi.CreateVolumeRequest{
			Name: name, CapacityRange: &csi.CapacityRange{RequiredBytes: 1 << 30}, VolumeCapabilities: []*csi.VolumeCapability{use},
			AccessibilityRequirements: &csi.TopologyRequirement{
				Preferred: []*csi.Topology{{Segments: map[string]string{corev1.LabelTopologyZone: zone}}},
			},
		})
		check(t, err)
		_, err = driver.ControllerPublishVolume(bounded(t), &csi.ControllerPublishVolumeRequest{
			VolumeId: made.Volume.VolumeId, NodeId: instance, VolumeCapability: use,
		})
		check(t, err)
		return made.Volume.VolumeId
	}
	volume := attach("deleted")
	_, err = driver.ControllerUnpublishVolume(bounded(t), &csi.ControllerUnpublishVolumeRequest{VolumeId: volume, NodeId: instance})
	check(t, err)
	_, err = driver.DeleteVolume(bounded(t), &csi.DeleteVolumeRequest{VolumeId: volume})
	check(t, err)
	return attach("kept")
}

// manifest reads what the deployer applied at a path of kube-system.
func (w *world) manifest(t *testing.T, path string, object any) {
	_, rest, _ := strings.Cut(w.guests.Changes(), "/namespaces/kube-system/"+path+" ")
	check(t, yaml.UnmarshalStrict([]byte(regexp.MustCompile(`(?m)^[A-Z]{3,} `).Split(rest, 2)[0]), object))
}
