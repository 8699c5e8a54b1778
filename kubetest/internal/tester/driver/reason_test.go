package driver

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/onsi/gomega"
)

func TestGomegasMessagesBeginWithTheirReason(t *testing.T) {
	var message string
	g := gomega.NewGomega(func(text string, _ ...int) { message = text })
	wrapped := fmt.Errorf("get the widget: %w", errors.New("not found"))
	for want, assert := range map[string]func(){
		`Unexpected error: get the widget: not found`: func() { g.Expect(wrapped).NotTo(gomega.HaveOccurred()) },
		`no pod: Expected success, but got an error: context deadline exceeded`: func() {
			g.Expect(context.DeadlineExceeded).To(gomega.Succeed(), "no pod")
		},
		`Unexpected error: one\n    two`: func() {
			g.Expect(errors.New("one\ntwo")).NotTo(gomega.HaveOccurred())
		},
		`Expected <int>: 1 to equal <int>: 2`:      func() { g.Expect(1).To(gomega.Equal(2)) },
		`Expected <string>: a\n    b\nto be empty`: func() { g.Expect("a\nb").To(gomega.BeEmpty()) },
		`Timed out after \S+ Expected success, but got an error: get the widget: not found`: func() {
			g.Eventually(func() error { return wrapped }, "1ms").Should(gomega.Succeed())
		},
		`Timed out after \S+ The function passed to Eventually failed at .* with: Unexpected error: get the widget: not found`: func() {
			g.Eventually(func(g gomega.Gomega) { g.Expect(wrapped).NotTo(gomega.HaveOccurred()) }, "1ms").Should(gomega.Succeed())
		},
	} {
		assert()
		if got := Reason(message); !regexp.MustCompile("^" + want + "$").MatchString(got) {
			t.Errorf("got\n%s\nwant\n%s\nfor\n%s", got, want, message)
		}
	}
}
