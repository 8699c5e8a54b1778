package steps

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// callSite matches the variables that only say where a command was typed: in which shell, terminal or step of a
// CI job. Ours are here too, since what they set is in the job. One that is missing costs a repeat, and no verdict.
var callSite = regexp.MustCompile(`^(_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|TMUX_PANE|GPG_TTY|SSH_(AUTH_SOCK|CLIENT|CONNECTION|TTY)|` +
	`(I?TERM|XDG)_SESSION_ID|GITHUB_(ACTION.*|ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)|STAGE_NAME|KUBETEST_.*)$`)

// inherited returns a digest for each of the user's variables that a command may read. given replaces some of them.
func inherited(user, given []string) map[string]string {
	digests, replaced := map[string]string{}, effective(given)
	for _, entry := range user {
		name, _, _ := strings.Cut(entry, "=")
		if _, hidden := replaced[name]; !hidden && !callSite.MatchString(name) {
			digests[name] = digest(entry)
		}
	}
	return digests
}

// changedVariables names those that were set, unset or given another value.
func changedVariables(then, now map[string]string) (names []string) {
	all := map[string]string{}
	maps.Copy(all, then)
	maps.Copy(all, now)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if then[name] != now[name] {
			names = append(names, "$"+name)
		}
	}
	return names
}
