// Package kubetest2test holds a stand-in for a kubetest2 deployer.
package kubetest2test

import _ "embed"

// Program is a shell script that keeps kubetest2's contract, quirks included. Its first lines say how a test steers it.
//
//go:embed standin.sh
var Program string
