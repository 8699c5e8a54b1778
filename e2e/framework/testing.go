package framework

import (
	"context"
	"fmt"
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"
)

// ForTest is New for a plain Go test: it returns clients and a fresh namespace, whose name begins
// with prefix, and its methods fail or skip t. Must, Hold and Measure are for Ginkgo only.
func ForTest(t testing.TB, prefix string) *Framework {
	t.Helper()
	f := &Framework{t: t}
	ctx, cancel := context.WithTimeout(t.Context(), choreTime)
	defer cancel()
	if err := f.connect(ctx); err != nil {
		t.Fatal(err)
	}
	f.createNamespace(t.Context(), prefix, func(remove func(context.Context) error) {
		t.Cleanup(func() {
			ctx := context.WithoutCancel(t.Context()) // which has ended by now
			if t.Failed() && f.Namespace != "" {
				f.describeNamespace(ctx, t.Output())
			}
			if err := remove(ctx); err != nil {
				t.Error(err)
			}
		})
	})
	return f
}

// reporter is the part of testing.TB that a Framework needs.
type reporter interface {
	Helper()
	Log(args ...any)
	Fatal(args ...any)
	Skip(args ...any)
}

// test returns the test that f serves.
func (f *Framework) test() reporter {
	if f.t == nil {
		return spec{}
	}
	return f.t
}

// check fails the test if there is an error.
func (f *Framework) check(err error) {
	f.test().Helper()
	if err != nil {
		f.test().Fatal(err)
	}
}

// spec is the Ginkgo spec that is running.
type spec struct{}

func (spec) Helper() { types.MarkAsHelper(1) }

func (spec) Log(args ...any) {
	ginkgo.GinkgoHelper()
	ginkgo.By(fmt.Sprint(args...))
}

func (spec) Fatal(args ...any) {
	ginkgo.GinkgoHelper()
	ginkgo.Fail(fmt.Sprint(args...))
}

func (spec) Skip(args ...any) {
	ginkgo.GinkgoHelper()
	ginkgo.Skip(fmt.Sprint(args...))
}
