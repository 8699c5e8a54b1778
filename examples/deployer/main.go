// Command deployer is a kubetest with a deployer of its own. That one stands for
// any system under test that is not Kubernetes: it starts a server, and tells tests where its data is.
//
//	go run ./examples/deployer --up --down --option server=./my-server --test-cmd=./smoke.sh
package main

import (
	"os"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/existing"
	"github.com/kubetest/kubetest/kubetest/app"
)

func main() {
	os.Exit(app.Main(app.Program{Deployers: []deployers.Definition{definition(), existing.Definition()}}))
}
