package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers/internal/pki"
)

func TestOnlyTheAPIServerPassesTheEgress(t *testing.T) {
	ca, err := pki.NewAuthority("ca")
	if err != nil {
		t.Fatal(err)
	}
	issue := func() tls.Certificate {
		pair, issueErr := ca.Issue(pki.Identity{User: APIServer, Hosts: []string{loopback}})
		certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
		if err := errors.Join(issueErr, err); err != nil {
			t.Fatal(err)
		}
		return certificate
	}
	own := issue()
	p := new(Plane)
	if p.egress, err = newEgress(own); err != nil {
		t.Fatal(err)
	}
	defer p.egress.close()
	p.Route(func(_ context.Context, address string) (net.Conn, error) {
		return nil, errors.New("no way\nto " + address)
	})
	for holder, certificates := range map[string][]tls.Certificate{"nobody": nil, "a namesake": {issue()}, "the API server": {own}} {
		conn, err := tls.Dial("tcp", p.egress.address, &tls.Config{InsecureSkipVerify: true, Certificates: certificates})
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(conn, "CONNECT pod:80 HTTP/1.1\r\nHost: proxy\r\n\r\n")
		answer, _ := io.ReadAll(conn)
		_ = conn.Close()
		if strings.HasPrefix(string(answer), "HTTP/1.1 502 no way to pod:80\r\n") != (holder == "the API server") {
			t.Errorf("the answer to %s: %q", holder, answer)
		}
	}
}
