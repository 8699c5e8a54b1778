// Package kubetest holds the files at the root of the repository that are compiled into the runner.
// The runner itself is the command in the kubetest directory.
package kubetest

import _ "embed"

//go:embed test_owners.csv
var testOwners string

// TestOwners returns test_owners.csv, which names the owners of the built-in specs.
// It goes into app.Program together with e2e.Register.
func TestOwners() []byte { return []byte(testOwners) }
