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

// NewClient returns a client for the socket at path.
func NewClient(path string) *Client {
	return &Client{&http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
	}}}
}

func (c *Client) ask(ctx context.Context, req Request) (Reply, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return Reply{}, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://kubetest"+endpoint, bytes.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	resp, err := c.http.Do(post)
	if err != nil {
		return Reply{}, fmt.Errorf("%s: %w", req.Verb, err)
	}
	defer resp.Body.Close()
	var reply Reply
	switch resp.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(resp.Body).Decode(&reply)
	case http.StatusNotImplemented:
		err = fmt.Errorf("%s: %w", req.Verb, errors.ErrUnsupported)
	default:
		text, _ := io.ReadAll(resp.Body)
		err = fmt.Errorf("%s: %s", req.Verb, bytes.TrimSpace(text))
	}
	return reply, err
}

func (c *Client) tell(ctx context.Context, req Request) error {
	_, err := c.ask(ctx, req)
	return err
}

// Info describes the cluster.
func (c *Client) Info(ctx context.Context) (Info, error) {
	reply, err := c.ask(ctx, Request{Verb: VerbInfo})
	return reply.Info, err
}

// Progress reports a spec's start or end.
func (c *Client) Progress(ctx context.Context, p Progress) error {
	return c.tell(ctx, Request{Verb: VerbProgress, Progress: &p})
}

// Resize sets the number of worker nodes.
func (c *Client) Resize(ctx context.Context, nodes int) error {
	return c.tell(ctx, Request{Verb: VerbResize, Nodes: nodes})
}

// Replicas lists the control plane's replicas.
func (c *Client) Replicas(ctx context.Context) ([]Replica, error) {
	reply, err := c.ask(ctx, Request{Verb: VerbReplicas})
	return reply.Replicas, err
}

// AddReplica adds a control-plane replica, beside the first one if zone is empty.
func (c *Client) AddReplica(ctx context.Context, zone string) (Replica, error) {
	reply, err := c.ask(ctx, Request{Verb: VerbAddReplica, Zone: zone})
	if err != nil {
		return Replica{}, err
	}
	if len(reply.Replicas) != 1 {
		return Replica{}, fmt.Errorf("%s: got %d replicas in reply", VerbAddReplica, len(reply.Replicas))
	}
	return reply.Replicas[0], nil
}

// RemoveReplica removes a control-plane replica.
func (c *Client) RemoveReplica(ctx context.Context, name string) error {
	return c.tell(ctx, Request{Verb: VerbRemoveReplica, Name: name})
}

// StopNode cuts a node's power.
func (c *Client) StopNode(ctx context.Context, node string) error {
	return c.tell(ctx, Request{Verb: VerbStopNode, Node: node})
}

// StartNode undoes StopNode.
func (c *Client) StartNode(ctx context.Context, node string) error {
	return c.tell(ctx, Request{Verb: VerbStartNode, Node: node})
}

// StopComponent stops a control-plane component on every replica.
func (c *Client) StopComponent(ctx context.Context, component string) error {
	return c.tell(ctx, Request{Verb: VerbStopComponent, Name: component})
}

// StartComponent undoes StopComponent.
func (c *Client) StartComponent(ctx context.Context, component string) error {
	return c.tell(ctx, Request{Verb: VerbStartComponent, Name: component})
}

// StopMember makes a federation member unreachable.
func (c *Client) StopMember(ctx context.Context, member string) error {
	return c.tell(ctx, Request{Verb: VerbStopMember, Name: member})
}

// StartMember undoes StopMember.
func (c *Client) StartMember(ctx context.Context, member string) error {
	return c.tell(ctx, Request{Verb: VerbStartMember, Name: member})
}

// Disk returns the provider's view of the volume with this CSI handle.
func (c *Client) Disk(ctx context.Context, handle string) (Disk, error) {
	reply, err := c.ask(ctx, Request{Verb: VerbDisk, Name: handle})
	return reply.Disk, err
}

// DetachDisk asks the provider to detach a volume from a node.
func (c *Client) DetachDisk(ctx context.Context, handle, node string) error {
	return c.tell(ctx, Request{Verb: VerbDetachDisk, Name: handle, Node: node})
}

// Upgrade moves the cluster to the version in Info.Upgrade, and returns when that is done.
func (c *Client) Upgrade(ctx context.Context) error {
	return c.tell(ctx, Request{Verb: VerbRunUpgrade})
}
