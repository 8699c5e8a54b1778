package local_test

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"

	"github.com/kubetest/kubetest/internal/kube"
)

func (f fixture) closedToOthers(t *testing.T) {
	var daemon struct{ Address string }
	check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(f.ref.StateDir, "local", "status.json")))(t), &daemon))
	response := must(http.Post("http://"+daemon.Address, "application/json", strings.NewReader(`{"verb": "replicas"}`)))(t)
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized {
		t.Errorf("the daemon answers a request without its token with %s", response.Status)
	}

	etcd := regexp.MustCompile(`--etcd-servers=https://(127\.0\.0\.1:\d+)`).FindStringSubmatch(commandLine(f.pid(t, "--etcd-servers")))
	if etcd == nil {
		t.Fatal("the API server does not reach etcd by TLS on loopback")
	}
	admin, pki := must(kube.Config(f.ref.Kubeconfig()))(t), filepath.Join(f.ref.StateDir, "local", "control-plane", "pki")
	for holder, certificate := range map[string]tls.Certificate{
		"nobody":            {},
		"the administrator": must(tls.X509KeyPair(admin.CertData, admin.KeyData))(t),
		"the API server":    must(tls.LoadX509KeyPair(filepath.Join(pki, "etcd.crt"), filepath.Join(pki, "etcd.key")))(t),
	} {
		conn := must(tls.Dial("tcp", etcd[1], &tls.Config{
			InsecureSkipVerify: true, NextProtos: []string{"h2"},
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
		}))(t)
		_, err := conn.Read(make([]byte, 1)) // an HTTP/2 server speaks first
		_ = conn.Close()
		if (err == nil) != (holder == "the API server") {
			t.Errorf("etcd, to the certificate of %s: %v", holder, err)
		}
	}
}

// certifiedForItsEndpoint is for clients in pods that dial the advertised address, as OIDC discovery has them do.
func (f fixture) certifiedForItsEndpoint(t *testing.T) {
	config := must(kube.Config(f.ref.Kubeconfig()))(t)
	config.ServerName = regexp.MustCompile(`--advertise-address=([\d.]+)`).FindStringSubmatch(commandLine(f.pid(t, "--etcd-servers")))[1]
	must(must(discovery.NewDiscoveryClientForConfig(config))(t).ServerVersion())(t)
}
