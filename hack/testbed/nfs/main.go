// Command nfs gives the test bed NFS on a kernel that has none. Called mount.nfs, it is the
// helper that mount(8) runs; under any other name it is the server. They speak NFS version 3.
package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// port serves both the MOUNT and the NFS protocol, so no port mapper is needed.
const port = "2049"

func main() {
	name, run := filepath.Base(os.Args[0]), serve
	if name == "mount.nfs" {
		run = mount
	}
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(32) // mount's code for a failure
	}
}
