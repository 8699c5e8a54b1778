package volumes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

const (
	serverName = "server"
	// dataDir is where the server's pod keeps its files.
	dataDir = "/exports"
	// knownFile is there before the server starts.
	knownFile = "known"
	// restartFile, once a client makes it, fails the server's liveness probe one time.
	restartFile = "restart"
)

// server is a pod that exports a directory.
type server struct {
	f       *framework.Framework
	address string
	// known is the content of knownFile, which no other directory has.
	known string
}

func startServer(ctx context.Context, f *framework.Framework) *server {
	ginkgo.GinkgoHelper()
	const privileged = `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}}`
	framework.Must(f.Client.CoreV1().Namespaces().Patch(ctx, f.Namespace, types.MergePatchType, []byte(privileged), metav1.PatchOptions{}))
	s := &server{f: f, known: rand.String(16)}
	framework.Must(f.Client.CoreV1().Pods(f.Namespace).Create(ctx, s.pod(), metav1.CreateOptions{}))
	s.await(ctx, "the NFS server", 0)
	return s
}

func (s *server) pod() *corev1.Pod {
	mounts := []corev1.VolumeMount{{Name: "data", MountPath: dataDir}}
	pod := framework.Pod(serverName, cmp.Or(os.Getenv("KUBETEST_IMAGE_NFS"), "registry.k8s.io/e2e-test-images/volume/nfs:1.4"))
	// The kernel's server must be told to stop, and the image's script looks for signals every five seconds.
	pod.Spec.TerminationGracePeriodSeconds = new(int64(15))
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	pod.Spec.InitContainers = []corev1.Container{{
		Name: "write", Image: framework.Busybox(), VolumeMounts: mounts,
		Command: []string{"sh", "-c", fmt.Sprintf("echo %s >%s/%s", s.known, dataDir, knownFile)},
	}}
	main := &pod.Spec.Containers[0]
	// Exporting another directory proves that the specs can fail.
	main.Args = []string{cmp.Or(os.Getenv("KUBETEST_NFS_EXPORT"), dataDir)}
	main.VolumeMounts, main.SecurityContext = mounts, &corev1.SecurityContext{Privileged: new(true)}
	main.ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(2049)}},
		PeriodSeconds: 1, FailureThreshold: 30,
	}
	main.LivenessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "! rm " + dataDir + "/" + restartFile}}},
		PeriodSeconds: 3, TimeoutSeconds: 60, FailureThreshold: 1,
	}
	return pod
}

// await returns when the server is Ready after so many restarts. It skips the spec if the kernel cannot serve.
func (s *server) await(ctx context.Context, what string, restarts int32) {
	ginkgo.GinkgoHelper()
	pods, lack := s.f.Client.CoreV1().Pods(s.f.Namespace), ""
	s.f.Await(ctx, control.PodStart, what, func(ctx context.Context) error {
		pod, err := pods.Get(ctx, serverName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if len(pod.Status.ContainerStatuses) == 0 {
			return errors.New("no kubelet has reported its pod")
		}
		status := pod.Status.ContainerStatuses[0]
		if status.Ready && status.RestartCount >= restarts && pod.Status.PodIP != "" {
			s.address = pod.Status.PodIP
			return nil
		}
		log, _ := pods.GetLogs(serverName, &corev1.PodLogOptions{LimitBytes: new(int64(4 << 10))}).DoRaw(ctx) // there may be none yet
		if line := lackOfNFS(string(log)); line != "" {
			lack = fmt.Sprintf("needs a kernel that can serve NFS, and on %s the server says: %s", pod.Spec.NodeName, line)
			return nil
		}
		return fmt.Errorf("it has restarted %d times, Ready is %t, and its log is: %s", status.RestartCount, status.Ready, log)
	})
	if lack != "" {
		ginkgo.Skip(lack)
	}
}

func (s *server) awaitRestart(ctx context.Context) {
	ginkgo.GinkgoHelper()
	s.await(ctx, "the NFS server to restart", 1)
}

// inline returns the volume. In NFS version 4, "/" is the exported directory.
func (s *server) inline() corev1.VolumeSource {
	return corev1.VolumeSource{NFS: &corev1.NFSVolumeSource{Server: s.address, Path: "/"}}
}

// claim makes the volume a PersistentVolume, and returns a claim on it.
func (s *server) claim(ctx context.Context) corev1.VolumeSource {
	ginkgo.GinkgoHelper()
	const name = "shared"
	volumes, claims := s.f.Client.CoreV1().PersistentVolumes(), s.f.Client.CoreV1().PersistentVolumeClaims(s.f.Namespace)
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Mi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	ginkgo.DeferCleanup(func(ctx context.Context) error {
		return framework.IgnoreNotFound(volumes.Delete(ctx, s.f.Namespace, metav1.DeleteOptions{}))
	})
	framework.Must(volumes.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: s.f.Namespace},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: s.f.Namespace, Name: name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{NFS: s.inline().NFS},
		},
	}, metav1.CreateOptions{}))
	framework.Must(claims.Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size},
			StorageClassName: new(""), VolumeName: s.f.Namespace,
		},
	}, metav1.CreateOptions{}))
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}
