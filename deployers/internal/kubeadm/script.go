package kubeadm

import (
	"embed"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// FailureMarker is what a startup script prints on the console when it gives up.
const FailureMarker = "kubetest: bootstrap failed: "

//go:embed boot manifests
var embedded embed.FS

// text returns an embedded file with each @KEY@ replaced. It is not text/template,
// whose use of reflection would make the linker keep every method in the binary.
func text(name string, pairs ...string) string {
	data, err := embedded.ReadFile(name)
	if err != nil {
		panic(err) // the names are constants
	}
	return strings.NewReplacer(pairs...).Replace(string(data))
}

// script returns the startup script of a machine. Only a replica's holds a key.
func (c *cluster) script(m Machine, token string, first bool) (string, error) {
	config, err := c.kubeadmConfig(m, token, first)
	if err != nil {
		return "", err
	}
	files := map[string]string{
		"/etc/kubetest/kubeadm.yaml":                 config,
		"/etc/kubetest/agent.sh":                     text("boot/agent.sh"),
		"/etc/systemd/system/kubelet.service":        text("boot/kubelet.service"),
		"/etc/systemd/system/kubetest-agent.service": text("boot/kubetest-agent.service"),
	}
	verb, images := "join", "kube-proxy"
	if first {
		verb = "init --skip-token-print"
	}
	if m.IsReplica() {
		images += " kube-apiserver kube-controller-manager kube-scheduler"
		for name, content := range c.PKI {
			files["/etc/kubernetes/pki/"+name] = content
		}
	}

	var s strings.Builder
	s.WriteString("#!/bin/bash\nset -Eeuo pipefail\n")
	s.WriteString("[[ ! -e /etc/kubetest ]] || exit 0 # some clouds run this at every boot\n")
	s.WriteString("put() { mkdir -p \"$1\"; (umask $3; cat >\"$1/$2\"); }\n")
	for _, name := range slices.Sorted(maps.Keys(files)) {
		umask := "077"
		if path.Ext(name) == ".service" {
			umask = "022"
		}
		fmt.Fprintf(&s, "put %s %s %s <<'KUBETEST'\n%sKUBETEST\n", path.Dir(name), path.Base(name), umask, files[name])
	}
	for _, v := range [][2]string{{"node", m.Name}, {"release", c.ReleaseURL}, {"version", c.Version}, {"verb", verb}, {"images", images}} {
		fmt.Fprintf(&s, "%s=%s\n", v[0], shellescape.Quote(v[1]))
	}
	s.WriteString(text("boot/startup.sh"))
	return s.String(), nil
}

func (c *cluster) kubeadmConfig(m Machine, token string, first bool) (string, error) {
	pin, err := c.PKI.pin()
	if err != nil {
		return "", err
	}
	provider := ""
	if c.has(cloudController) {
		provider = "external"
	}
	pairs := []string{
		"@NAME@", m.Name, "@ZONE@", m.Zone, "@CLUSTER@", c.prefix(), "@VERSION@", c.Version,
		"@ENDPOINT@", c.endpoint(), "@TOKEN@", token, "@TTL@", tokenLife.String(), "@PIN@", pin, "@CLOUD_PROVIDER@", provider,
		"@PROVIDER_ID@", strings.NewReplacer("@ZONE@", m.Zone, "@NAME@", m.Name).Replace(c.Site.ProviderID),
	}
	config := text("boot/node.yaml", pairs...)
	if first {
		return config + text("boot/init.yaml", pairs...), nil
	}
	config += text("boot/join.yaml", pairs...)
	if m.IsReplica() {
		config += "controlPlane: {localAPIEndpoint: {advertiseAddress: \"@ADDRESS@\"}}\n"
	}
	return config, nil
}
