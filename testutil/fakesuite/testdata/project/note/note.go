// Package note leaves a trace of what ran, in the file $NOTES.
package note

import (
	"os"
	"strings"
)

// Ran adds a line, and returns how many such lines there are.
func Ran(what string) int {
	file, err := os.OpenFile(os.Getenv("NOTES"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	if _, err := file.WriteString(what + "\n"); err != nil {
		panic(err)
	}
	return Count(what)
}

// Count returns how often something has run.
func Count(what string) int {
	notes, _ := os.ReadFile(os.Getenv("NOTES"))
	return strings.Count("\n"+strings.ReplaceAll(string(notes), "\n", "\n\n"), "\n"+what+"\n")
}
