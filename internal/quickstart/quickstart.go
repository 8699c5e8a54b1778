// Package quickstart, when it is imported, puts the first garbage collection off until the heap has 16 MB.
// The initialisers of kubetest's libraries alone would cause two, and a short command needs none.
package quickstart

import (
	"runtime"
	"runtime/debug"
)

func init() { //nolint:gochecknoinits // it has to come before the other packages' initialisers
	const fourfold = 400 // the first goal is 4 MB for each 100
	usual := debug.SetGCPercent(fourfold)
	runtime.AddCleanup(new(*byte), func(usual int) { debug.SetGCPercent(usual) }, usual)
}
