//go:build bench && testbed

// Package operator_test measures how soon an operator's maintainer gets an answer.
package operator_test

import (
	"encoding/base64"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/kubetest/kubetest/testutil/benchtest"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/operatortest"
)

// reconciled ends the measured time of both sides, by writing a file.
const reconciled = `#!/bin/sh -e
test -n "$KUBECONFIG"
until echo '{"apiVersion": "example.com/v1", "kind": "Greeting", "metadata": {"name": "a"}, "spec": {"who": "a"}}' |
  kubectl create -f -; do sleep 0.2; done
kubectl wait --timeout=2m --for=jsonpath='{.status.message}' greeting/a
touch reconciled
`

// byHand is spared what most scripts also pay for: it compiles with the machine's warm
// cache and not in a container, and has a ready-made certificate and no cert-manager.
const byHand = `#!/bin/sh -e
trap 'kind delete cluster --name peer; podman rmi --ignore docker.io/library/controller:peer' EXIT
kind create cluster --name peer --image "$IMAGE"
CGO_ENABLED=0 go build -ldflags=-s -o peer/image/manager ./cmd
podman build --tag docker.io/library/controller:peer peer/image
rm -f peer/image.tar
podman save -o peer/image.tar docker.io/library/controller:peer
kind load image-archive --name peer peer/image.tar
kubectl apply -f config/crd.yaml -f peer/manager.yaml -f config/rbac.yaml -f peer/webhook.yaml
kubectl create secret tls webhook-certificate --namespace=greeter --cert=peer/tls.crt --key=peer/tls.key
kubectl wait --timeout=10m --for=condition=Available --namespace=greeter deployment/manager
./reconciled.sh
`

func TestFirstReconciledObjectBesideAKindScript(t *testing.T) {
	s := operatortest.Example(t)
	s.Write("reconciled.sh", reconciled)
	operatortest.Edit(t, s, "kubetest.yaml", "suite: ./e2e", "test: ./reconciled.sh")
	script := preparePeer(t, s)
	timed := func(run func(*testing.T)) func(*testing.T) float64 {
		return func(t *testing.T) float64 {
			began := time.Now()
			run(t)
			info, err := os.Stat(s.Path("reconciled"))
			if err != nil || info.ModTime().Before(began) {
				t.Fatalf("nothing was reconciled: %v", err)
			}
			return info.ModTime().Sub(began).Seconds()
		}
	}
	ours := timed(func(*testing.T) { s.Run("--up", "--test", "--down").Expect(0) })
	theirs := timed(func(t *testing.T) {
		cmd := exec.CommandContext(t.Context(), script)
		cmd.Dir, cmd.Env = s.Dir, append(slices.Clone(s.Env), "IMAGE=kindest/node:"+clitest.DefaultVersion,
			"KUBECONFIG="+s.Path("kubeconfig"), "KUBECACHEDIR="+s.Path("cache"))
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	})
	ours(t) // warms the compiler's cache for both
	row := benchtest.Row{
		Work: "seconds to an operator's first reconciled object, on local", Peer: "kind create, build, load, apply and wait", AtMost: 0.25,
	}
	benchtest.Compare(t, row, 3, ours, theirs)
}

// preparePeer writes the example's manifests as they must be without kubetest and cert-manager.
func preparePeer(t *testing.T, s *clitest.Sandbox) (script string) {
	for name, target := range map[string]string{
		"kind": clitest.Build(t, "sigs.k8s.io/kind", "kind"), "kubectl": clitest.KubeBinaries(t, "kubectl")["kubectl"],
	} {
		if err := os.Symlink(target, s.Bin+"/"+name); err != nil {
			t.Fatal(err)
		}
	}
	chain, key, err := cert.GenerateSelfSignedCertKey("webhook.greeter.svc", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	s.Write("peer/tls.crt", string(chain))
	s.Write("peer/tls.key", string(key))
	s.Write("peer/image/Dockerfile", "FROM scratch\nCOPY manager /\nUSER 65532\n")
	s.Write("peer/manager.yaml", strings.Replace(s.Read("config/manager.yaml"), "controller:latest", "controller:peer", 1))
	documents := slices.DeleteFunc(strings.Split(s.Read("config/webhook.yaml"), "---\n"), func(d string) bool {
		return strings.HasPrefix(d, "apiVersion: cert-manager.io")
	})
	withBundle := "clientConfig:\n      caBundle: " + base64.StdEncoding.EncodeToString(chain) + "\n"
	s.Write("peer/webhook.yaml", strings.ReplaceAll(strings.Join(documents, "---\n"), "clientConfig:\n", withBundle))
	return s.Write("by-hand.sh", byHand)
}
