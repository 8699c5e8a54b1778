package logs

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestOptions(t *testing.T) {
	var log Log
	log.Record(strings.NewReader("a\n" + strings.Repeat("b", longestLine+1) + "\nc\nunfinished"))
	log.Close()
	for want, options := range map[string]Options{
		`^a\nb+\nc\nunfinished$`: {Follow: true},
		`^c\nunfinished$`:        {TailLines: new(int64(2))},
		`^a\nb$`:                 {LimitBytes: new(int64(3))},
		`^$`:                     {Since: time.Now().Add(time.Hour)},
		`^\S{29}Z a\n\S{29}Z b+\n\S{29}Z c\n\S{29}Z unfinished$`: {Timestamps: true},
	} {
		var got strings.Builder
		if err := log.Copy(t.Context(), &got, options); err != nil || !regexp.MustCompile(want).MatchString(got.String()) {
			t.Errorf("want %s, got %.100q, %v", want, got.String(), err)
		}
	}
}

func TestOnlyTheEndIsKept(t *testing.T) {
	var log Log
	log.Record(strings.NewReader("first\n" + strings.Repeat(strings.Repeat("x", 1023)+"\n", 2*limit/1024) + "last\n"))
	var got strings.Builder
	if err := log.Copy(t.Context(), &got, Options{}); err != nil || got.Len() > limit ||
		got.Len() < limit/2 || !strings.HasSuffix(got.String(), "x\nlast\n") {
		t.Errorf("%d bytes, %v", got.Len(), err)
	}
}
