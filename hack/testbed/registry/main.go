// Registry serves the images of a "docker save" archive on loopback, each by its path, as a registry mirror does.
//
//	registry ARCHIVE
//
// It prints its URL when it is ready, and ends with its standard input.
package main

import (
	"fmt"
	"io"
	"net/http/httptest"
	"os"

	"github.com/kubetest/kubetest/testutil/registrytest"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: registry ARCHIVE")
		os.Exit(2)
	}
	mirror, err := registrytest.FromArchive(os.Args[1])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(httptest.NewServer(mirror).URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}
