//go:build testbed

package clouds

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

const (
	network = "clouds"
	// services is where the bed's own namespace answers the machines: the release host is .1, and the balancers follow.
	services = "10.99.0."

	// older is the version that an upgrade starts from, and olderDNS its CoreDNS.
	older    = "v1.33.4"
	olderDNS = "registry.k8s.io/coredns/coredns:v1.12.0"
)

// imageSetUp turns kind's node image into what a cloud's would be: containerd and no
// Kubernetes. The kubelet's extra flags are those that it needs inside a container.
const imageSetUp = `
until systemctl is-active --quiet containerd 2>/dev/null; do sleep 0.2; done
systemctl disable --now pod-network kubelet
rm /usr/bin/kube{adm,let,ctl} /etc/systemd/system/kubelet.service{,.d/10-kubeadm.conf}
echo 'KUBELET_EXTRA_ARGS=--cgroup-root=/kubelet --image-gc-high-threshold=100 --eviction-hard=nodefs.available<0%' >/etc/default/kubelet
mkdir -p /var/lib/cloud/data && echo "$1" >/var/lib/cloud/data/instance-id
# No registry is there to supply the CoreDNS of the version that a cluster began with.
dns=$(ctr -n k8s.io images list -q | grep -m1 'coredns:v')
[[ $dns == ` + olderDNS + ` ]] || ctr -n k8s.io images tag "$dns" ` + olderDNS + `
`

// containers is a fakecloud.Guests whose machines are containers that run their real startup script.
type containers struct {
	t         *testing.T
	mu        sync.Mutex
	booted    int
	consoles  map[string]string // the path of each
	listeners map[string]net.Listener
	members   map[string][]string
	addresses map[string]string // by machine
	turn      int
}

func newContainers(t *testing.T) *containers {
	if os.Getenv("CONTAINERS_CONF") == "" {
		t.Fatal("this test changes the network, so it must run under hack/testbed/run, in a bed with Podman")
	}
	c := &containers{
		t: t, consoles: map[string]string{}, listeners: map[string]net.Listener{},
		members: map[string][]string{}, addresses: map[string]string{},
	}
	c.run("ip", "address", "replace", services+"1/24", "dev", "lo")
	c.run("podman", "network", "create", "--subnet=10.40.0.0/24", network)
	t.Cleanup(func() {
		if left := c.run("podman", "ps", "--all", "--quiet", "--filter=network="+network); left != "" {
			t.Errorf("machines remain: %s", left)
		}
		c.run("podman", "network", "rm", "--force", "--time=0", network)
	})
	return c
}

func (c *containers) run(argv ...string) string {
	output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		c.t.Errorf("%v: %v\n%s", argv, err, output)
	}
	return strings.TrimSpace(string(output))
}

// serveRelease publishes the Kubernetes binaries, and returns the mirror's URL.
func (c *containers) serveRelease(versions ...string) string {
	files := http.NewServeMux()
	for _, version := range versions {
		for name, file := range clitest.KubeBinariesOf(c.t, version, "kubeadm", "kubelet", "kubectl") {
			data, err := os.ReadFile(file)
			if err != nil {
				c.t.Fatal(err)
			}
			at, sum := "/release/"+version+"/bin/linux/{arch}/"+name, sha256.Sum256(data)
			files.HandleFunc(at, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, file) })
			files.HandleFunc(at+".sha256", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%x", sum) })
		}
	}
	return c.serve(files)
}

// serve returns a URL at which both kubetest and the machines reach a handler.
func (c *containers) serve(handler http.Handler) string {
	listener, err := net.Listen("tcp", services+"1:0")
	if err != nil {
		c.t.Fatal(err)
	}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	c.t.Cleanup(func() { _ = server.Close() })
	return "http://" + listener.Addr().String()
}

func (c *containers) Boot(name, id, script string) {
	c.mu.Lock()
	c.booted++
	address, console := fmt.Sprintf("10.40.0.%d", 10+c.booted), path.Join(c.t.TempDir(), "console")
	c.addresses[name], c.consoles[name] = address, console
	c.mu.Unlock()
	version := clitest.DefaultVersion
	if strings.Contains(script, "\nversion="+older+"\n") {
		version = older
	}
	c.run("podman", "run", "--detach", "--tty", "--privileged", "--cgroupns=private", "--pull=never", "--name="+name, "--hostname="+name,
		"--network="+network, "--ip="+address, "--http-proxy=false", "--env=container=podman",
		"--volume=/usr/bin/openssl:/usr/bin/openssl:ro", // which Ubuntu has, and the bed's image lacks
		"--tmpfs=/tmp", "--tmpfs=/run", "--volume="+name+":/var:suid,exec,dev", "docker.io/kindest/node:"+version)
	output, err := os.Create(console)
	if err != nil {
		c.t.Error(err)
		return
	}
	boot := exec.Command("podman", "exec", "--interactive", name,
		"bash", "-ec", "cat >/root/startup"+imageSetUp+"exec bash /root/startup", "bash", id)
	boot.Stdin, boot.Stdout, boot.Stderr = strings.NewReader(script), output, output
	go func() {
		defer output.Close()
		if err := boot.Run(); err != nil {
			fmt.Fprintln(output, "kubetest: bootstrap failed: the test's own boot:", err)
		}
	}()
}

// Power runs the script again at each boot, as GCE does.
func (c *containers) Power(name string, on bool) {
	if !on {
		c.run("podman", "stop", "--time=0", name)
		return
	}
	c.run("podman", "start", name)
	c.run("podman", "exec", name, "bash", "/root/startup")
}

func (c *containers) Halt(name string) {
	c.run("podman", "rm", "--force", "--time=0", name)
	c.run("podman", "volume", "rm", name)
}

func (c *containers) Console(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	data, _ := os.ReadFile(c.consoles[name]) // empty until the machine boots
	return string(data)
}

func (c *containers) Open() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	address := fmt.Sprint(services, 2+len(c.listeners))
	listener, err := net.Listen("tcp", address+":6443")
	if err != nil {
		c.t.Error(err)
		return address
	}
	c.listeners[address] = listener
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go c.forward(client, address)
		}
	}()
	return address
}

// forward has no health check, as a target pool has none: a member that cannot serve shows.
func (c *containers) forward(client net.Conn, address string) {
	defer client.Close()
	c.mu.Lock()
	members, target := c.members[address], ""
	if c.turn++; len(members) > 0 {
		target = c.addresses[members[c.turn%len(members)]]
	}
	c.mu.Unlock()
	if target == "" {
		return
	}
	server, err := net.Dial("tcp", target+":6443")
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, server)
}

func (c *containers) Route(address string, members []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.members[address] = members
}

func (c *containers) Close(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if listener := c.listeners[address]; listener != nil {
		listener.Close()
	}
}
