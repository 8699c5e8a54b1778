package federation

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// stayTime is how long orphans are watched, after the system has shown that it moved on.
const stayTime = 200 * time.Millisecond

// system is the federation under test.
type system struct {
	f       *framework.Framework
	driver  driver
	members []member
}

type member struct {
	name   string
	client dynamic.Interface
}

// copies is an object and the identity of its copy in each member.
type copies struct {
	object
	uids map[string]types.UID
}

func connect(f *framework.Framework) system {
	ginkgo.GinkgoHelper()
	f.Require(control.Federated)
	info := f.Info.Federation
	if info == nil || len(info.Members) < 2 {
		ginkgo.Fail("the cluster says that it has a federation, but does not name a hub and two members")
	}
	client := func(m control.Member) dynamic.Interface {
		return framework.Must(dynamic.NewForConfig(framework.Must(framework.LoadConfig(m.Kubeconfig))))
	}
	s := system{f: f, driver: framework.Must(newDriver(info.Driver, client(info.Hub)))}
	for _, m := range info.Members {
		s.members = append(s.members, member{m.Name, client(m)})
	}
	return s
}

// create spreads o and sees it in every member. It and its copies go after the spec.
func (s system) create(ctx context.Context, o object) copies {
	ginkgo.GinkgoHelper()
	ginkgo.DeferCleanup(func(ctx context.Context) error {
		failures := []error{framework.IgnoreNotFound(s.driver.delete(ctx, o, cascading()))}
		for _, m := range s.members {
			failures = append(failures, framework.IgnoreNotFound(o.in(m.client).Delete(ctx, o.GetName(), cascading().options)))
		}
		return errors.Join(failures...)
	}, ginkgo.NodeTimeout(time.Minute))
	return s.spread(ctx, o)
}

// spread writes o on the hub, and waits until every member has its content.
func (s system) spread(ctx context.Context, o object) copies {
	ginkgo.GinkgoHelper()
	gomega.Expect(s.driver.spread(ctx, o)).To(gomega.Succeed(), "write %s on the hub", o)
	seen := copies{o, map[string]types.UID{}}
	s.f.Await(ctx, control.FederationSync, o.String()+" to reach every member", func(ctx context.Context) error {
		return each(s.members, func(m member) error {
			copied, err := o.in(m.client).Get(ctx, o.GetName(), metav1.GetOptions{})
			if err != nil {
				return err
			}
			seen.uids[m.name] = copied.GetUID()
			return o.sameContent(copied)
		})
	})
	return seen
}

func (o object) sameContent(copied *unstructured.Unstructured) error {
	want, found, err := unstructured.NestedFieldNoCopy(o.Object, o.content...)
	if !found {
		return framework.GiveUp(errors.Join(fmt.Errorf("the spec's own %s has no %v", o, o.content), err))
	}
	if got, _, _ := unstructured.NestedFieldNoCopy(copied.Object, o.content...); !reflect.DeepEqual(got, want) {
		return fmt.Errorf("the copy's %s is %v, not %v", strings.Join(o.content, "."), got, want)
	}
	return nil
}

func (s system) awaitReleased(ctx context.Context, o object) {
	ginkgo.GinkgoHelper()
	s.f.Await(ctx, control.FederationSync, "the hub to finish deleting "+o.String(), func(ctx context.Context) error {
		return s.driver.released(ctx, o)
	})
}

// expectGone looks once: a system that has finished deleting may not still be at it.
func (s system) expectGone(ctx context.Context, o object) {
	ginkgo.GinkgoHelper()
	if err := gone(ctx, o, s.members); err != nil {
		ginkgo.Fail(fmt.Sprintf("the hub finished a cascading deletion, but the copies of %s were not deleted:\n%v", o, err))
	}
}

func gone(ctx context.Context, o object, members []member) error {
	return each(members, func(m member) error {
		return framework.Gone(o.in(m.client).Get(ctx, o.GetName(), metav1.GetOptions{}))
	})
}

// expectOrphans fails unless the very same copies are there, and not on their way out.
func (s system) expectOrphans(ctx context.Context, all []copies) {
	ginkgo.GinkgoHelper()
	ginkgo.By("letting a later change through, so that a deletion on its way would have arrived")
	s.create(ctx, newSecret())
	framework.Hold(ctx, stayTime, "the copies of "+all[0].String()+" to stay", func(ctx context.Context) error {
		return each(s.members, func(m member) error {
			for _, c := range all {
				copied, err := c.in(m.client).Get(ctx, c.GetName(), metav1.GetOptions{})
				switch {
				case err != nil:
					return err
				case copied.GetDeletionTimestamp() != nil:
					return fmt.Errorf("%s is being deleted", c)
				case copied.GetUID() != c.uids[m.name]:
					return fmt.Errorf("%s was deleted and made again", c)
				}
			}
			return nil
		})
	})
}

func each(members []member, check func(member) error) error {
	var failures []error
	for _, m := range members {
		if err := check(m); err != nil {
			failures = append(failures, fmt.Errorf("in %s: %w", m.name, err))
		}
	}
	return errors.Join(failures...)
}
