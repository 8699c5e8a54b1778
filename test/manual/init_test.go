package manual

import (
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestInitWritesAJobThatPlansAndNeverOverwrites(t *testing.T) {
	s := clitest.New(t)
	for file, text := range map[string]string{
		s.Bin + "/helm": "", "go.mod": "module example.com/shop\nrequire k8s.io/api v0.34.1\n", "main.go": "package main\n",
		"chart/Chart.yaml":          "name: shop\n",
		"chart/values.yaml":         "image: {repository: acme/shop, tag: 1.10}\nservice: {type: LoadBalancer}\n",
		"chart/templates/test.yaml": "helm.sh/hook: test\n",
		"e2e/a_test.go":             `var _, _, _ = flag.String("kubeconfig", "", ""), ".kube", pod.Status.PodIP`,
	} {
		s.Write(file, text)
	}
	s.Run("init").Expect(0, "home: private", "network: cluster")
	s.Run("--up", "--test", "--down", "--dry-run").Expect(0, "acme/shop:1.10", "loadbalancer", "helm ./chart", "helm-test shop",
		"suite ./e2e")

	s.Write("kubetest.yaml", "mine")
	s.Run("init").Expect(2, "kubetest.yaml exists")
	if got := s.Read("kubetest.yaml"); got != "mine" {
		t.Errorf("the file became %q", got)
	}
}
