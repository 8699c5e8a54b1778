package variables

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
)

var shellReference = regexp.MustCompile(`\$(KUBECONFIG|ARTIFACTS)\b|\$\{(KUBECONFIG|ARTIFACTS)\}`)

// Misspelled returns advice on the first word that names KUBECONFIG or ARTIFACTS as
// only a shell would understand, or "". The words after a shell's name are the shell's.
func Misspelled(words []string) string {
	for _, word := range words {
		if slices.Contains([]string{"sh", "bash", "dash", "ash", "ksh", "zsh", "fish"}, filepath.Base(word)) {
			break
		}
		if fixed := shellReference.ReplaceAllString(word, "$$(${1}${2})"); fixed != word {
			return fmt.Sprintf("no shell reads the argument %q, so it is passed as it stands; write %q", word, fixed)
		}
	}
	return ""
}
