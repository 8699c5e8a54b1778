package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// Client talks to the runner. An ability that the cluster lacks is errors.ErrUnsupported.
type Client struct {
	http *http.Client
}

// request and reply are what a suite uses of the protocol, which internal/wire defines.
type request struct {
	Verb     string    `json:"verb"`
	Name     string    `json:"name,omitempty"`
	Node     string    `json:"node,omitempty"`
	Zone     string    `json:"zone,omitempty"`
	Nodes    int       `json:"nodes,omitempty"`
	Progress *Progress `json:"progress,omitempty"`
}

type reply struct {
	Info     Info      `json:"info"`
	Replicas []Replica `json:"replicas"`
	Disk     Disk      `json:"disk"`
}

// NewClient returns a client for the socket at path.
func NewClient(path string) *Client {
	return &Client{&http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
	}}}
}

func (c *Client) ask(ctx context.Context, req request) (reply, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return reply{}, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://kubetest/v1", bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	resp, err := c.http.Do(post)
	if err != nil {
		return reply{}, fmt.Errorf("%s: %w", req.Verb, err)
	}
	defer resp.Body.Close()
	var answer reply
	switch resp.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(resp.Body).Decode(&answer)
	case http.StatusNotImplemented:
		err = fmt.Errorf("%s: %w", req.Verb, errors.ErrUnsupported)
	default:
		text, _ := io.ReadAll(resp.Body)
		err = fmt.Errorf("%s: %s", req.Verb, bytes.TrimSpace(text))
	}
	return answer, err
}

func (c *Client) tell(ctx context.Context, req request) error {
	_, err := c.ask(ctx, req)
	return err
}

// Info describes the cluster.
func (c *Client) Info(ctx context.Context) (Info, error) {
	answer, err := c.ask(ctx, request{Verb: "info"})
	return answer.Info, err
}

// Progress reports a spec's start or end.
func (c *Client) Progress(ctx context.Context, p Progress) error {
	return c.tell(ctx, request{Verb: "progress", Progress: &p})
}

// Resize sets the number of worker nodes.
func (c *Client) Resize(ctx context.Context, nodes int) error {
	return c.tell(ctx, request{Verb: "resize", Nodes: nodes})
}

// Replicas lists the control plane's replicas.
func (c *Client) Replicas(ctx context.Context) ([]Replica, error) {
	answer, err := c.ask(ctx, request{Verb: "replicas"})
	return answer.Replicas, err
}

// AddReplica adds a control-plane replica, beside the first one if zone is empty.
func (c *Client) AddReplica(ctx context.Context, zone string) (Replica, error) {
	answer, err := c.ask(ctx, request{Verb: "add-replica", Zone: zone})
	if err != nil {
		return Replica{}, err
	}
	if len(answer.Replicas) != 1 {
		return Replica{}, fmt.Errorf("add-replica: got %d replicas in reply", len(answer.Replicas))
	}
	return answer.Replicas[0], nil
}

// RemoveReplica removes a control-plane replica.
func (c *Client) RemoveReplica(ctx context.Context, name string) error {
	return c.tell(ctx, request{Verb: "remove-replica", Name: name})
}

// StopNode cuts a node's power.
func (c *Client) StopNode(ctx context.Context, node string) error {
	return c.tell(ctx, request{Verb: "stop-node", Node: node})
}

// StartNode undoes StopNode.
func (c *Client) StartNode(ctx context.Context, node string) error {
	return c.tell(ctx, request{Verb: "start-node", Node: node})
}

// StopComponent stops a control-plane component on every replica.
func (c *Client) StopComponent(ctx context.Context, component string) error {
	return c.tell(ctx, request{Verb: "stop-component", Name: component})
}

// StartComponent undoes StopComponent.
func (c *Client) StartComponent(ctx context.Context, component string) error {
	return c.tell(ctx, request{Verb: "start-component", Name: component})
}

// StopMember makes a federation member unreachable.
func (c *Client) StopMember(ctx context.Context, member string) error {
	return c.tell(ctx, request{Verb: "stop-member", Name: member})
}

// StartMember undoes StopMember.
func (c *Client) StartMember(ctx context.Context, member string) error {
	return c.tell(ctx, request{Verb: "start-member", Name: member})
}

// Disk returns the provider's view of the volume with this CSI handle.
func (c *Client) Disk(ctx context.Context, handle string) (Disk, error) {
	answer, err := c.ask(ctx, request{Verb: "disk", Name: handle})
	return answer.Disk, err
}

// DetachDisk asks the provider to detach a volume from a node.
func (c *Client) DetachDisk(ctx context.Context, handle, node string) error {
	return c.tell(ctx, request{Verb: "detach-disk", Name: handle, Node: node})
}

// Upgrade moves the cluster to the version in Info.Upgrade, and returns when that is done.
func (c *Client) Upgrade(ctx context.Context) error {
	return c.tell(ctx, request{Verb: "run-upgrade"})
}
