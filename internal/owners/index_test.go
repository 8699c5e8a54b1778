package owners

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestTheIndexFindsWhatTryingEveryPatternDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	phrase := func(words ...string) (text string) {
		for range 1 + random.IntN(5) {
			text += words[random.IntN(len(words))]
		}
		return text
	}
	words := []string{"a", "b ", "é", "a rather long piece ", "[x]", "[y]"}
	var file strings.Builder
	file.WriteString("name,owner\n")
	for range 300 {
		fmt.Fprintf(&file, "%s,team\n", phrase(append(words, "*", "*")...))
	}
	table, err := Parse([]byte(file.String()))
	if err != nil {
		t.Fatal(err)
	}
	for range 2000 {
		spec := parseName(phrase(words...))
		want := slices.DeleteFunc(slices.Clone(table.patterns), func(r *row) bool { return !r.match.covers(spec) })
		if got := slices.Collect(table.covering(spec)); !slices.Equal(got, want) {
			t.Fatalf("%d patterns cover %v, and the index found %d", len(want), spec, len(got))
		}
	}
}
