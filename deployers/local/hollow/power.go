package hollow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/internal/kube"
)

// Resize sets the number of nodes, and returns when the new ones are Ready or
// the last ones are gone. The pods of a node that goes are deleted.
func (f *Fleet) Resize(ctx context.Context, count int) error {
	if err := f.setSize(count); err != nil {
		return err
	}
	return f.Wait(ctx, count, func(string) {})
}

func (f *Fleet) setSize(count int) error {
	if count < 0 || f.config.First+count > MaxNodes {
		return fmt.Errorf("cannot have %d hollow nodes: the most is %d", count, MaxNodes-f.config.First)
	}
	f.mu.Lock()
	for i := min(count, f.size); i < max(count, f.size); i++ {
		number := f.config.First + i
		name := f.config.Name(number)
		if f.machines[name] == nil {
			f.machines[name] = &machine{number: number, tenants: map[types.UID]*tenant{}}
		}
		if i < count {
			f.switchTo(name, running)
		} else {
			f.switchTo(name, retired)
		}
	}
	f.size = count
	f.mu.Unlock()
	// Pods may have been bound to a name before a machine had it.
	for _, pod := range f.pods.GetStore().List() {
		f.podChanged(pod.(*packed), false)
	}
	return nil
}

// switchTo needs f.mu.
func (f *Fleet) switchTo(name string, p power) {
	m := f.machines[name]
	m.power, m.settled = p, false
	if p == running {
		m.uid, m.lease = "", nil
	}
	f.nodeQueue.Add(name)
	for _, t := range m.tenants {
		t.arrived = time.Now()
		f.podQueue.Add(t)
	}
}

// Wait returns when the fleet has count nodes and the API shows each as it
// should be. Meanwhile it tells progress, about once a second, what it waits for.
func (f *Fleet) Wait(ctx context.Context, count int, progress func(string)) error {
	told := time.Now()
	return kube.Until(ctx, fmt.Sprintf("%d hollow nodes", count), func(context.Context) error {
		err := f.settled(count)
		if err != nil && time.Since(told) > time.Second {
			told = time.Now()
			progress(err.Error())
		}
		return err
	})
}

func (f *Fleet) settled(count int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.size != count {
		return fmt.Errorf("the fleet is set to %d nodes", f.size)
	}
	behind, example := 0, ""
	for name, m := range f.machines {
		if !m.settled {
			behind, example = behind+1, name
		}
	}
	switch {
	case behind == 0:
		return nil
	case f.lastError != nil:
		return fmt.Errorf("waiting for %d nodes, such as %s; the last error was: %w", behind, example, f.lastError)
	default:
		return fmt.Errorf("waiting for %d nodes, such as %s", behind, example)
	}
}

// StopNode cuts a node's power, and returns when it is no longer Ready. Its
// lease runs out, and its pods and volumes stay as they are.
func (f *Fleet) StopNode(ctx context.Context, name string) error {
	return f.setPower(ctx, name, stopped)
}

// StartNode returns when the node is Ready again.
func (f *Fleet) StartNode(ctx context.Context, name string) error {
	return f.setPower(ctx, name, running)
}

func (f *Fleet) setPower(ctx context.Context, name string, p power) error {
	known := false
	f.with(name, func(m *machine) {
		if known = m.power != retired; known {
			f.switchTo(name, p)
		}
	})
	if !known {
		return fmt.Errorf("there is no hollow node %q", name)
	}
	return f.awaitNode(ctx, name)
}

// Names returns the names of the fleet's nodes, in order.
func (f *Fleet) Names() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	names := make([]string, f.size)
	for i := range names {
		names[i] = f.config.Name(f.config.First + i)
	}
	return names
}

// UpgradeNode returns when a node reports this kubelet version, which nodes that are added later have too.
func (f *Fleet) UpgradeNode(ctx context.Context, name, version string) error {
	if !f.with(name, func(m *machine) {
		f.version, m.version, m.features, m.settled = version, version, featuresOf(version, f.config.FeatureGates), false
		f.nodeQueue.Add(name)
	}) {
		return fmt.Errorf("there is no hollow node %q", name)
	}
	return f.awaitNode(ctx, name)
}

func (f *Fleet) awaitNode(ctx context.Context, name string) error {
	return kube.Until(ctx, "the node "+name, func(context.Context) (err error) {
		f.with(name, func(m *machine) {
			if !m.settled {
				err = errors.Join(errors.New("its status has not changed"), f.lastError)
			}
		})
		return err
	})
}
