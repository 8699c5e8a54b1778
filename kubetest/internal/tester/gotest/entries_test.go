package gotest

import (
	"strings"
	"testing"
)

func TestAFailureBeginsWithItsReason(t *testing.T) {
	for output, want := range map[string]string{
		"    a_test.go:6: got 1\n        \twant 2\n": "got 1\n\twant 2",
		"    a_test.go:6: \n" +
			"        \tError Trace:\tm/a_test.go:6\n" +
			"        \t            \t\t\t\tsuite/suite.go:206\n" +
			"        \tError:      \tNot equal: \n" +
			"        \t            \texpected: 2\n" +
			"        \tMessages:   \treplicas\n": "Not equal: \nexpected: 2\nMessages:   \treplicas",
	} {
		var e entries
		for line := range strings.Lines(output) {
			e.take([]byte(line), true, false)
		}
		if got, _ := e.failure(t.TempDir()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
