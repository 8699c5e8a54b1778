package enter

import (
	"fmt"
	"io/fs"
	"regexp"
)

// resolverFiles make a program find names as a pod of the namespace "default" does.
func resolverFiles(cluster Network, machine fs.FS) map[string]string {
	searches := fmt.Sprintf("default.svc.%s svc.%[1]s %[1]s", cluster.Domain)
	own, _ := fs.ReadFile(machine, "etc/resolv.conf")
	if line := regexp.MustCompile(`(?m)^search([ \t].*)$`).FindSubmatch(own); line != nil {
		searches += string(line[1])
	}
	options := "ndots:5"
	if cluster.TCPOnly {
		options += " use-vc"
	}
	files := map[string]string{"/etc/resolv.conf": fmt.Sprintf("search %s\nnameserver %s\noptions %s\n", searches, cluster.DNS, options)}
	// Another source of names, such as systemd-resolved, would answer from outside.
	if sources, err := fs.ReadFile(machine, "etc/nsswitch.conf"); err == nil {
		files["/etc/nsswitch.conf"] = regexp.MustCompile(`(?m)^hosts:.*$`).ReplaceAllString(string(sources), "hosts: files dns")
	}
	return files
}
