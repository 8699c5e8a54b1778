package cloudtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubetest/kubetest/testutil/fakecloud"
)

// callsOfUp lists the calls of an Up that nothing disturbs, and says how many resources there are after it.
func (w *world) callsOfUp(t *testing.T, before []string) (calls []string, resources int) {
	w.fake.Intercept(nil)
	ref := w.up(t, "subject")
	// Consoles are read by the clock, and only to explain a failure.
	calls = slices.DeleteFunc(w.fake.Calls(), func(call string) bool {
		return strings.Contains(call, "serialPort") || strings.Contains(call, "GetConsoleOutput")
	})
	resources = len(w.fake.Inventory())
	w.downTo(t, ref, before)
	return calls, resources
}

// atEveryCall runs one Up for each of its calls, and disturbs that call. Down must then leave the bystander alone, and nothing else.
func atEveryCall(t *testing.T, disturb func(cancel func()) fakecloud.Fault, judge func(error) bool) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		w.spec.Nodes = 1
		before := w.bystander(t)
		calls, resources := w.callsOfUp(t, before)
		for _, target := range calls {
			ctx, cancel := context.WithCancel(bounded(t))
			var hit atomic.Bool
			w.fake.Intercept(func(call string) fakecloud.Fault {
				if call != target {
					return fakecloud.Serve
				}
				hit.Store(true)
				return disturb(cancel)
			})
			ref := w.ref(t, "subject")
			_, err := w.deployer().Up(ctx, ref, w.spec)
			cancel()
			// Which of two parallel calls meets AWS's lag varies, and with it the repeats and the look before each.
			varies := w.google == nil && (!strings.HasSuffix(target, "#1") ||
				strings.HasPrefix(target, "DescribeSubnets") || strings.HasPrefix(target, "DescribeSecurityGroups"))
			if !hit.Load() && !varies {
				t.Errorf("Up never reached %s", target)
			}
			if hit.Load() && !judge(err) {
				t.Errorf("disturbed at %s, Up returned: %v", target, err)
			}
			// The fake hides a new resource from the first look, so a lost reply can still cost a spare one.
			if err == nil {
				extra := len(w.fake.Inventory()) - resources
				if extra < 0 || extra > 0 && target != "CreateVpc #1" && target != "CreateInternetGateway #1" {
					t.Errorf("disturbed at %s, Up made %d resources too many", target, extra)
				}
			}
			t.Run(target, func(t *testing.T) { w.downTo(t, ref, before) })
		}
	})
}

func TestUpIsRefusedAtEveryCall(t *testing.T) {
	atEveryCall(t, func(func()) fakecloud.Fault { return fakecloud.Refuse },
		func(err error) bool { return strings.Contains(fmt.Sprint(err), "injected refusal") })
}

func TestUpIsCancelledAtEveryCall(t *testing.T) {
	atEveryCall(t, func(cancel func()) fakecloud.Fault { cancel(); return fakecloud.Serve },
		func(err error) bool { return errors.Is(err, context.Canceled) })
}

func TestUpSurvivesALostReplyAtEveryCall(t *testing.T) {
	atEveryCall(t, func(func()) fakecloud.Fault { return fakecloud.LoseReply }, func(err error) bool { return err == nil })
}

func TestUpAndDownSurviveThrottling(t *testing.T) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		before := w.fake.Inventory()
		w.fake.Intercept(func(call string) fakecloud.Fault {
			if strings.HasSuffix(call, "#1") || strings.HasSuffix(call, "#2") {
				return fakecloud.Throttle
			}
			return fakecloud.Serve
		})
		check(t, w.deployer().Down(bounded(t), w.up(t, "subject")))
		equal(t, "after Down", w.fake.Inventory(), before)
	})
}

// The controllers' resources carry no mark, so a Down that fails must not destroy the clues to them.
func TestDownIsRefusedAtEveryDeletion(t *testing.T) {
	inEach(t, everyCloud, func(t *testing.T, w *world) {
		w.spec.Nodes = 1
		before := w.bystander(t)
		ref := w.up(t, "subject")
		w.fake.Litter("kt-subject")
		w.fake.Intercept(nil)
		check(t, w.deployer().Down(bounded(t), ref))
		equal(t, "after Down", w.fake.Inventory(), before)
		for _, target := range w.fake.Calls() {
			action, first := strings.CutSuffix(target, "#1")
			verbs := []string{"DELETE", "Delete", "Terminate", "Detach", "Revoke", "Remove"}
			if !first || !slices.ContainsFunc(verbs, func(verb string) bool { return strings.HasPrefix(action, verb) }) {
				continue
			}
			t.Run(action, func(t *testing.T) {
				ref := w.up(t, "subject")
				w.fake.Litter("kt-subject")
				w.fake.Intercept(func(call string) fakecloud.Fault {
					if strings.HasPrefix(call, action) {
						return fakecloud.Refuse
					}
					return fakecloud.Serve
				})
				mentions(t, fmt.Sprint(w.deployer().Down(bounded(t), ref)), "delete ", "injected refusal")
				w.downTo(t, ref, before)
			})
		}
	})
}
