//go:build e2e && !windows

package e2e

import "testing"

func TestTagged(*testing.T) { Example_called() }

//go:noinline
func Example_called() { println("called") }
