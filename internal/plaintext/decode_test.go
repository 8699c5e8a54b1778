package plaintext_test

import (
	"strings"
	"testing"

	"github.com/kubetest/kubetest/internal/plaintext"
)

func TestDecodeReadsTextAsPeopleSaveIt(t *testing.T) {
	long := strings.Repeat("plain ", 1000)
	for saved, want := range map[string]string{
		"": "", "café": "café", "\ufeffcafé": "café", "\xff\xfec\x00\xe9\x00": "cé", "\xfe\xff\x00c\x00\xe9": "cé",
		long + "café": long + "café", "é" + long + "é": "é" + long + "é",
	} {
		if got, err := plaintext.Decode([]byte(saved)); got != want || err != nil {
			t.Errorf("%.20q gave %.20q, %v", saved, got, err)
		}
	}
	if _, err := plaintext.Decode([]byte(long + "\ncaf\xe9\n")); err == nil || !strings.Contains(err.Error(), "line 2 is not UTF-8") {
		t.Errorf("Windows-1252 gave %v", err)
	}
}

func TestInertBreaksOnlyCommands(t *testing.T) {
	if got, want := plaintext.Inert("a::b ## c[ ##[group]\n  ::error::x"), "a::b ## c[ ## [group]\n  : :error::x"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
