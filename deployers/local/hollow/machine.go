package hollow

import (
	"net/netip"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// power is what a machine has been told to be.
type power int

const (
	running power = iota
	stopped
	retired // removed by Resize
)

// machine is what a node knows that the API does not. Fleet.mu guards it.
type machine struct {
	number int
	power  power
	// version is the kubelet's. It is empty until the machine first registers.
	version  string
	features features
	// uid is that of the Node, once registered. Like a kubelet, a machine whose
	// Node was deleted registers again only when it is started.
	uid types.UID
	// deleted is the UID of the last Node of this name that was deleted.
	deleted types.UID
	// settled says that the API shows the power: Ready, not Ready, or no Node.
	settled bool
	lease   *coordinationv1.Lease
	tenants map[types.UID]*tenant
	// lastHost is the last byte of the pod address that was given last.
	lastHost byte
}

// freeIP returns the next address that no tenant has, or "" if there is none.
func (m *machine) freeIP() string {
	var taken [256]bool
	for _, t := range m.tenants {
		if ip, err := netip.ParseAddr(t.ip); err == nil && ip.Is4() && ip != nodeIP(m.number) {
			taken[ip.As4()[3]] = true
		}
	}
	for range 256 {
		// .0 is the network, .1 its gateway and .255 its broadcast address.
		if m.lastHost++; m.lastHost > 1 && m.lastHost < 255 && !taken[m.lastHost] {
			return podIP(m.number, m.lastHost).String()
		}
	}
	return ""
}

func (m *machine) volumesInUse() []corev1.UniqueVolumeName {
	var names []corev1.UniqueVolumeName
	for _, t := range m.tenants {
		names = append(names, t.volumes...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// with calls do, under the lock, if the fleet has such a machine.
func (f *Fleet) with(name string, do func(*machine)) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.machines[name]
	if m != nil {
		do(m)
	}
	return m != nil
}

func (f *Fleet) podChanged(p *packed, gone bool) {
	f.with(p.node, func(m *machine) {
		t, now := m.tenants[p.UID], time.Now()
		if t == nil {
			t = &tenant{fleet: f, key: p.Namespace + "/" + p.Name, node: p.node, uid: p.UID, created: now, arrived: now, ip: p.podIP}
			m.tenants[p.UID] = t
		}
		// The room is freed here, in the order of the watch, since the scheduler may already have given it to the next pod.
		if gone || p.finished {
			t.release()
		}
		if gone {
			t.gone = now
			delete(m.tenants, p.UID)
		}
		f.podQueue.Add(t)
	})
}

func (f *Fleet) nodeChanged(p *packed, gone bool) {
	f.with(p.node, func(m *machine) {
		if gone {
			m.settled, m.deleted = false, p.UID
		}
		f.nodeQueue.Add(p.node)
		for _, t := range m.tenants {
			if t.ip == "" && len(t.volumes) > 0 {
				f.podQueue.Add(t)
			}
		}
	})
}
