package pods_test

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers/internal/pki"
)

// webhooks has the pod listen on 443, the port at which it reaches the API server.
func (f fixture) webhooks(t *testing.T) {
	ca := must(pki.NewAuthority("webhooks"))(t)
	serving := must(ca.Issue(pki.Identity{User: "hook", Hosts: []string{"hook.default.svc"}}))(t)
	encode := base64.StdEncoding.EncodeToString
	filled := strings.NewReplacer("$CA", encode(ca.Cert), "$CERT", encode(serving.Cert), "$KEY", encode(serving.Key))
	f.create(t, filled.Replace(`
{apiVersion: v1, kind: Secret, metadata: {name: hook}, data: {tls.crt: $CERT, tls.key: $KEY}}
---
{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {selector: {app: hook}, ports: [{name: https, port: 8443, targetPort: tls}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hook}
webhooks:
- name: hook.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {caBundle: $CA, service: {namespace: default, name: hook, port: 8443, path: /admit}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [limitranges]}]`))
	admit := func(name string) func() string {
		return func() string {
			return f.kubectl(t, `{"apiVersion":"v1","kind":"LimitRange","metadata":{"name":"`+name+`"}}`,
				"create", "--raw=/api/v1/namespaces/default/limitranges?dryRun=All", "-f", "-")
		}
	}
	eventually(t, admit("good"), "the Service default/hook has no ready endpoint")

	f.run(t, "hook", `
volumes: [{name: tls, secret: {secretName: hook}}]
containers:
- ports: [{name: tls, containerPort: 443}]
  readinessProbe: {httpGet: {scheme: HTTPS, port: tls, path: /healthz}, periodSeconds: 1}
  volumeMounts: [{name: tls, mountPath: /tls}]`)
	f.await(t, "hook", ready)
	eventually(t, admit("bad"), "denied the request: judged by hook")
	expect(t, admit("good")(), `"kind":"LimitRange"`)
	expect(t, f.in(t, "hook", "api", "", "/version"), "200")

	f.create(t, filled.Replace(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Thing, plural: things}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1],
      clientConfig: {caBundle: $CA, service: {namespace: default, name: hook, port: 8443, path: /convert}}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.served.example.com}
spec: {group: served.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, caBundle: $CA,
  service: {namespace: default, name: hook, port: 8443}}`))
	eventually(t, func() string {
		return f.kubectl(t, `{"apiVersion":"example.com/v2","kind":"Thing","metadata":{"name":"a"}}`,
			"create", "--raw=/apis/example.com/v2/things?dryRun=All", "-f", "-")
	}, `"convertedBy":"hook"`)
	eventually(t, func() string { return f.kubectl(t, "", "get", "--raw=/apis/served.example.com/v1") }, `"user":"kubernetes-admin"`)
}

func (f fixture) machine(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprint(w,
			`{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"machine.example.com/v1","resources":[],"from":"this machine"}`)
	}))
	defer server.Close()
	f.create(t, fmt.Sprintf(`
{apiVersion: v1, kind: Service, metadata: {name: machine}, spec: {type: ExternalName, externalName: localhost}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.machine.example.com}
spec: {group: machine.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true,
  service: {namespace: default, name: machine, port: %d}}`,
		server.Listener.Addr().(*net.TCPAddr).Port))
	eventually(t, func() string { return f.kubectl(t, "", "get", "--raw=/apis/machine.example.com/v1") }, "this machine")
	f.kubectl(t, "", "delete", "apiservice", "v1.machine.example.com")
}
