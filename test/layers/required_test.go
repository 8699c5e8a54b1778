package layers

import (
	"bytes"
	"os"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// A binary names each function that the linker kept, so an import that nothing calls does not pass.
func TestTheRequiredLibrariesAreInTheBinary(t *testing.T) {
	binary, err := os.ReadFile(clitest.Binary(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, function := range []string{
		"github.com/onsi/ginkgo/v2.RunSpecs",
		"github.com/spf13/cobra.(*Command).ExecuteC",
		"cloud.google.com/go/storage.NewClient",
		"github.com/hashicorp/go-retryablehttp.(*Client).Do",
		"sigs.k8s.io/kind/pkg/cluster.NewProvider",
	} {
		if !bytes.Contains(binary, []byte(function+"\x00")) {
			t.Errorf("kubetest lacks %s, whose library it is required to use", function)
		}
	}
}
