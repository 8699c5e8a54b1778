package suggest

import "testing"

func TestHint(t *testing.T) {
	candidates := []string{"local", "kind", "kubemark", "existing"}
	for word, want := range map[string]string{
		"locl":    `; did you mean "local"?`,
		"knid":    `; did you mean "kind"?`,
		"KIND":    `; did you mean "kind"?`,
		"exist":   `; did you mean "existing"?`,
		"openstk": "",
		"":        "",
	} {
		if got := Hint(word, candidates); got != want {
			t.Errorf("Hint(%q) = %q, want %q", word, got, want)
		}
	}
}
