package loadbalancer

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

func localTunnel(ctx context.Context, address string) (stream, error) {
	return kindnode.Tunnel(func(args ...string) proc.Command { return proc.Command{Path: args[0], Args: args[1:]} }).Dial(ctx, address)
}

func TestATunnelCarriesEveryByte(t *testing.T) {
	p, _ := testProvider(settings{}, fixed{echo(t)})
	p.dial = localTunnel
	sent := make([]byte, 1<<20)
	for i := range sent {
		sent[i] = byte(i % 251)
	}
	if got, err := exchange(ensure(t, p, newService(freePort(t))), sent); !bytes.Equal(got, sent) {
		t.Errorf("got %d of %d bytes back: %v", len(got), len(sent), err)
	}
}

func TestATunnelSaysWhyItCannotConnect(t *testing.T) {
	address := fmt.Sprint("127.0.0.1:", freePort(t))
	if _, err := localTunnel(t.Context(), address); !strings.Contains(fmt.Sprint(err), "connect to "+address) {
		t.Errorf("got %v", err)
	}
}

func TestOnOurNetwork(t *testing.T) {
	for address, want := range map[string]bool{"127.0.0.1:80": true, "240.0.0.1:80": false} {
		if onOurNetwork(address) != want {
			t.Errorf("%s: want %v", address, want)
		}
	}
}
