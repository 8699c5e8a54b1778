package enter_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/enter"
	"github.com/kubetest/kubetest/signals/proc"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// way leads to a cluster whose every address is the server that its Ref names.
func way() enter.Way {
	return enter.Way{Deployment: "test", Open: func(_ context.Context, ref deployers.Ref) (enter.Network, error) {
		if ref.Name == "" {
			return enter.Network{}, errors.New("it is gone")
		}
		return enter.Network{
			Ranges: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, DNS: netip.MustParseAddr("192.0.2.10"), Domain: "cluster.test",
			Dial: func(context.Context, string, netip.AddrPort) (io.ReadWriteCloser, error) {
				return net.Dial("tcp", ref.Name)
			},
		}, nil
	}}
}

func get(_ context.Context, addresses []string) error {
	for _, address := range addresses {
		response, err := new(http.Transport).RoundTrip(httptest.NewRequest(http.MethodGet, "http://"+address, nil))
		if err != nil {
			return err
		}
		_, err = io.Copy(os.Stdout, response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return err
		}
	}
	return nil
}

func TestMain(m *testing.M) {
	if code, handled := proc.Dispatch(os.Args, append(way().Roles(), proc.Role{Name: "get", Main: get})...); handled {
		os.Exit(code)
	}
	os.Exit(m.Run())
}

func serve(t *testing.T, host, answer string) string {
	listener, err := net.Listen("tcp", host+":0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) }))
	}()
	return listener.Addr().String()
}

func TestACommandInside(t *testing.T) {
	cluster, getter := serve(t, "127.0.0.1", "pod "), proc.Self("get", "192.0.2.7",
		serve(t, "127.0.0.1", "api "), serve(t, "127.1.2.3", "balancer"))
	for _, c := range []struct {
		cluster string
		command []string
		want    string
	}{
		{cluster, append([]string{getter.Path}, getter.Args...), "pod api balancer[0]"},
		{cluster, []string{
			"sh", "-c", "id -u; grep CapAmb /proc/self/status; exit 7",
		}, fmt.Sprint(os.Getuid(), "\nCapAmb:\t0000000000000000\n[7]")},
		{cluster, []string{"cat", "/etc/resolv.conf"}, "nameserver 192.0.2.10\noptions ndots:5\n[0]"},
		{"", []string{"true"}, "it is gone\nthe command was not started\n[1]"},
	} {
		prefix, err := way().Prefix(t.Context(), deployers.Ref{Name: c.cluster}, false)
		if err != nil {
			t.Fatal(err)
		}
		command := exec.CommandContext(t.Context(), prefix[0], append(prefix[1:], c.command...)...)
		output, _ := command.CombinedOutput()
		if got := fmt.Sprintf("%s[%d]", output, command.ProcessState.ExitCode()); !strings.HasSuffix(got, c.want) {
			t.Errorf("%q: got %q, want %q", c.command, got, c.want)
		}
	}
}

func TestWhatALastingCommandLeavesRunningKeepsTheNetwork(t *testing.T) {
	prefix, err := way().Prefix(t.Context(), deployers.Ref{Name: serve(t, "127.0.0.1", "pod")}, true)
	if err != nil {
		t.Fatal(err)
	}
	dir, owner, getter := t.TempDir(), rand.Text(), proc.Self("get", "192.0.2.7")
	const script = `(until [ -e go ]; do sleep 0.01; done; "$@" >partial 2>&1; mv partial answer) &`
	command := proc.Command{
		Path: "sh", Args: append([]string{"-c", script, "sh", getter.Path}, getter.Args...), Dir: dir,
		Leftovers: proc.KeepOnSuccess, Owner: owner,
	}
	defer func() { _ = proc.Reap(context.Background(), owner) }()
	if err := errors.Join(proc.Run(t.Context(), command.Through(prefix)), os.WriteFile(filepath.Join(dir, "go"), nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	var answer []byte
	clitest.Eventually(t, "the answer", func() bool {
		answer, err = os.ReadFile(filepath.Join(dir, "answer"))
		return err == nil
	})
	if string(answer) != "pod" {
		t.Errorf("got %q", answer)
	}
}

func TestACommandInsideIsInterruptedOnce(t *testing.T) {
	prefix, err := way().Prefix(t.Context(), deployers.Ref{Name: "unused"}, false)
	if err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var strays []string
	dir := t.TempDir()
	command := proc.Command{
		Path: "sh", Args: []string{"-c", `trap 'echo interrupted; exit 9' INT; touch began; while :; do sleep 0.01; done`}, Dir: dir,
		Leftovers: proc.KillAll, OnStray: func(name string) { strays = append(strays, name) },
	}
	ended := make(chan error, 1)
	go func() { ended <- proc.Run(ctx, command.Through(prefix)) }()
	clitest.Eventually(t, "the command to begin", func() bool {
		_, err := os.Stat(filepath.Join(dir, "began"))
		return err == nil
	})
	interrupt()
	if failure, ok := errors.AsType[*proc.Error](<-ended); !ok || failure.ExitCode != 9 || failure.Tail != "interrupted" || strays != nil {
		t.Errorf("it ended with %#v, and left %q", failure, strays)
	}
}
