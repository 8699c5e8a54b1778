package fakecloud

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Guests gives life to a fake's instances, and to the balancers in front of their API servers.
type Guests interface {
	// Open returns the address of a new balancer, which listens on port 6443.
	Open() (address string)
	Route(address string, members []string)
	Close(address string)

	Boot(name, id, script string)
	Power(name string, on bool)
	Halt(name string)
	Console(name string) string
}

// Simulation is Guests that run nothing. It reads each startup script, and answers
// for the cluster that the scripts would have made, under that cluster's own CA.
type Simulation struct {
	// Upstream, if set, is a real API server for all but the nodes and their workloads.
	Upstream http.Handler

	t         testing.TB
	mu        sync.Mutex
	machines  map[string]*machine
	balancers map[string]*balancer
	broken    string
	failing   map[string]string
	applied   []string
	control   func(nodes []string, r *http.Request) object // the cloud's controllers, if it has any
}

type machine struct {
	script string
	off    bool
}

type balancer struct {
	server  *http.Server
	members []string
}

// Simulate returns a Simulation that lasts as long as the test.
func Simulate(t testing.TB) *Simulation {
	s := &Simulation{t: t, machines: map[string]*machine{}, balancers: map[string]*balancer{}, failing: map[string]string{}}
	t.Cleanup(func() {
		for _, address := range slices.Collect(maps.Keys(s.balancers)) {
			s.Close(address)
		}
	})
	return s
}

// Break makes the script fail on the machines whose names end in suffix.
func (s *Simulation) Break(suffix string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken = suffix
}

// Fail keeps the containers of a Deployment or DaemonSet waiting, for a reason such as CrashLoopBackOff.
func (s *Simulation) Fail(workload, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failing[workload] = reason
}

func (s *Simulation) failure(workload string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failing[workload]
}

func (s *Simulation) note(change string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applied = append(s.applied, change)
}

// Scripts returns the startup script of each machine.
func (s *Simulation) Scripts() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	scripts := map[string]string{}
	for name, m := range s.machines {
		scripts[name] = m.script
	}
	return scripts
}

// Changes returns each write to an API server, as its method, path and body, and each BOOT and HALT of a machine.
func (s *Simulation) Changes() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.applied, "\n")
}

// Open uses a loopback address of its own, since the port is fixed.
func (s *Simulation) Open() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var octets [3]byte
	_, _ = rand.Read(octets[:])
	address := fmt.Sprintf("127.%d.%d.%d", 1+octets[0]%254, octets[1], 1+octets[2]%254)
	listener, err := net.Listen("tcp", address+":6443")
	if err != nil {
		s.t.Errorf("open a balancer: %v", err)
		return address
	}
	server := &http.Server{
		Handler:  newKubeAPI(s, func() map[string]string { return s.nodes(address) }),
		ErrorLog: log.New(io.Discard, "", 0),
	}
	s.balancers[address] = &balancer{server: server}
	identify := func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.identity(address) }
	go func() { _ = server.Serve(tls.NewListener(listener, &tls.Config{GetConfigForClient: identify})) }()
	return address
}

func (s *Simulation) Route(address string, members []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.balancers[address]; b != nil {
		b.members = members
	}
}

func (s *Simulation) Close(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.balancers[address]; b != nil {
		_ = b.server.Close()
		delete(s.balancers, address)
	}
}

func (s *Simulation) Boot(name, _, script string) {
	s.note("BOOT " + name)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machines[name] = &machine{script: script}
}

func (s *Simulation) Power(name string, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.machines[name].off = !on
}

func (s *Simulation) Halt(name string) {
	s.note("HALT " + name)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.machines, name)
}

func (s *Simulation) Console(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fails(name) {
		return "curl: (22) 404\r\nkubetest: bootstrap failed: fetch kubeadm\r\n"
	}
	return "the console of " + name + "\n"
}

func (s *Simulation) fails(name string) bool {
	return s.broken != "" && strings.HasSuffix(name, s.broken)
}

// nodes returns the versions of the running machines that were told to use a balancer.
func (s *Simulation) nodes(address string) map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	versions := map[string]string{}
	for name, m := range s.machines {
		if strings.Contains(m.script, `"`+address+`:6443"`) && !m.off && !s.fails(name) {
			_, rest, _ := strings.Cut(m.script, "\nversion=")
			versions[name], _, _ = strings.Cut(rest, "\n")
		}
	}
	return versions
}

// identity serves as the first working member of a balancer would.
func (s *Simulation) identity(address string) (*tls.Config, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.balancers[address]; b != nil {
		for _, name := range b.members {
			if m := s.machines[name]; m != nil && !m.off && !s.fails(name) {
				return serverConfig(address, scriptFile(m.script, "ca.crt"), scriptFile(m.script, "ca.key"))
			}
		}
	}
	return nil, errors.New("the balancer has no member that works")
}

func scriptFile(script, name string) []byte {
	match := regexp.MustCompile(`(?s)put /etc/kubernetes/pki ` + name + ` [^\n]*\n(.*?)KUBETEST\n`).FindStringSubmatch(script)
	if match == nil {
		return nil
	}
	return []byte(match[1])
}

// serverConfig certifies the CA's own key for address, and admits only clients of that CA.
func serverConfig(address string, caCert, caKey []byte) (*tls.Config, error) {
	ca, err := tls.X509KeyPair(caCert, caKey)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(address)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, ca.Leaf.PublicKey, ca.PrivateKey)
	clients := x509.NewCertPool()
	clients.AddCert(ca.Leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: ca.PrivateKey}},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: clients,
	}, err
}
