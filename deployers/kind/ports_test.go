package kind

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
)

func TestATakenHostPortIsFoundBeforeUp(t *testing.T) {
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	const remote = `info*) printf '28.0.0\nelsewhere\n/var/lib/docker\n' ;;`
	const mapping = "nodes: [{role: control-plane, extraPortMappings: [{containerPort: 80, hostPort: %d, listenAddress: 127.0.0.1}]}]"
	for name, c := range map[string]struct {
		engine, config string
		taken          bool
	}{
		"a mapping":               {healthy, mapping, true},
		"the API server's":        {healthy, "networking: {apiServerPort: %d}", true},
		"another protocol":        {healthy, strings.Replace(mapping, "listenAddress", "protocol: UDP, listenAddress", 1), false},
		"another machine's ports": {remote, mapping, false},
	} {
		f := newFake(t, docker(c.engine))
		config := "kind: Cluster\napiVersion: " + configAPI + "\n" + fmt.Sprintf(c.config, holder.Addr().(*net.TCPAddr).Port)
		f.ref.Options[optionConfig] = write(t, f.dir+"/kind.yaml", config)
		taken := false
		for _, check := range f.Preflight(t.Context(), f.ref, deployers.Spec{}) {
			taken = taken || check.Failed && strings.Contains(check.Detail, holder.Addr().String()+"/tcp is taken")
		}
		if taken != c.taken {
			t.Errorf("%s: taken is %t", name, taken)
		}
	}
}
