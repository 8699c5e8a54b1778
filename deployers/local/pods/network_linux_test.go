package pods_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/internal/localnet"
	"github.com/kubetest/kubetest/deployers/local/network"
)

func (f fixture) network(t *testing.T) {
	f.create(t, `
{apiVersion: v1, kind: Service, metadata: {name: web},
  spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, targetPort: 8080, nodePort: 30080}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: each}, spec: {clusterIP: None, selector: {app: web}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}`)
	f.run(t, "web", `{hostname: one, subdomain: each, containers: [{ports: [{containerPort: 8080, hostPort: 81}], `+
		`readinessProbe: {tcpSocket: {port: 8080}}}]}`)
	f.run(t, "client", `containers: [{}]`)
	f.await(t, "web", ready)
	f.await(t, "client", ready)
	status := func(pod string) corev1.PodStatus {
		return must(f.client.CoreV1().Pods("default").Get(t.Context(), pod, metav1.GetOptions{}))(t).Status
	}
	web, client := status("web"), status("client")
	get := func(pod, url, want string) {
		t.Helper()
		eventually(t, func() string { return f.in(t, pod, "get", "http://"+url) }, "200 "+want)
	}
	get("client", web.PodIP+":8080/name", "one")
	get("client", "one.each:8080/name", "one")
	expect(t, f.in(t, "client", "dial", "10.64.200.200:80"), "no route to host")
	expect(t, f.in(t, "client", "dial", "198.19.0.200:80"), "refused")

	large := strings.Repeat("0123456789abcdef", 1<<16)
	machine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, large) }))
	defer machine.Close()
	_, port, _ := net.SplitHostPort(machine.Listener.Addr().String())
	get("client", network.MachineName+".:"+port, large)

	conn := must(localnet.Dial(t.Context(), f.ref, "tcp", netip.MustParseAddrPort(web.PodIP+":8080")))(t)
	defer conn.Close()
	must(io.WriteString(conn, "GET /name HTTP/1.0\r\n\r\n"))(t)
	expect(t, string(must(io.ReadAll(conn))(t)), "\r\n\r\none")
	f.noticed(t, "not enforced on local: the NetworkPolicy default/deny")

	if check := network.Check(); check.Remedy != "" {
		t.Skipf("Services were not tried, since nft %s", check.Detail)
	}
	get("client", "web/peer", client.PodIP+":")
	get("web", "web/name", "one")
	get("client", web.HostIP+":30080/name", "one")
	get("client", web.HostIP+":81/name", "one")
}

func (f fixture) claims(t *testing.T) {
	f.create(t, `
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: disks.kubetest.io, volumeHandle: ../one},
  claimRef: {namespace: default, name: data}}
---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: disks.kubetest.io}, spec: {attachRequired: false}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {volumeName: data, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	const pod = `{restartPolicy: Never, securityContext: {fsGroup: 9}, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}],
  containers: [{args: [%s], volumeMounts: [{name: v, mountPath: /v, subPath: part}]}]}`
	f.run(t, "writer", fmt.Sprintf(pod, "write, /v/note, kept"))
	f.await(t, "writer", "phase: Succeeded")
	expect(t, f.kubectl(t, "", "delete", "pod", "writer"), "deleted")
	f.run(t, "reader", fmt.Sprintf(pod, "cat, /v/note"))
	f.await(t, "reader", "phase: Succeeded")
	expect(t, f.logs(t, "reader", corev1.PodLogOptions{}), "kept")
}

func (f fixture) pulled(t *testing.T) {
	f.push(t, "private/app:1", "pulled")
	f.create(t, `{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson,
  stringData: {.dockerconfigjson: '{"auths": {"example.com": {"username": "me", "password": "right"}}}'}}`)
	f.run(t, "denied", `containers: [{image: "example.com/private/app:1", imagePullPolicy: Always}]`)
	f.run(t, "never", `containers: [{image: "example.com/other:1", imagePullPolicy: Never}]`)
	f.run(t, "pulled", `
restartPolicy: Never
imagePullSecrets: [{name: login}]
containers: [{image: "example.com/private/app:1", args: [report], securityContext: {privileged: true}, resources: {limits: {cpu: 10m}}}]`)
	f.await(t, "pulled", "phase: Succeeded", "imageID: example.com/private/app@sha256:", `Pulled: Successfully pulled image`)
	expect(t, f.logs(t, "pulled", corev1.PodLogOptions{}), "BUILD=pulled")
	f.noticed(t, "not enforced on local, for the container main of default/pulled: privileged, the limit on cpu")
	f.await(t, "denied", "reason: ImagePullBackOff", "Failed: Error: ErrImagePull",
		`Failed to pull image "example.com/private/app:1"`, "access denied")
	f.await(t, "never", "reason: ErrImageNeverPull")
}
