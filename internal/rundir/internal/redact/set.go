// Package redact finds secrets in text and in streams of it, and hides them.
package redact

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Mask stands in for a secret.
const Mask = "[REDACTED]"

// gram is the length of the prefix by which a secret is looked up; none is shorter.
const gram = 4

// Set holds the known secrets. It is safe for concurrent use.
type Set struct {
	mu sync.RWMutex
	// filter says which hashes of a prefix are worth a lookup, so that the
	// cost of a byte hardly depends on the number of secrets.
	filter   [1 << 16]bool
	literals map[uint32][]string
	shapes   map[uint32][]shape
	longest  int
	// random are the secrets that no name holds by chance.
	random []string
	// known has the fingerprints of the literals, and of the inherited spellings, which files of Keep gave.
	known     map[fingerprint]bool
	inherited map[uint16][]fingerprint
	files     []string
}

// span is a part of a text that is to be hidden.
type span struct{ start, end int }

// NewSet returns a set that knows tokens by their shape, and no secret by its value.
func NewSet() *Set {
	s := &Set{literals: map[uint32][]string{}, shapes: map[uint32][]shape{}, longest: longestShape}
	s.known, s.inherited = map[fingerprint]bool{}, map[uint16][]fingerprint{}
	for _, shape := range shapes() {
		key := s.index(shape.prefix)
		s.shapes[key] = append(s.shapes[key], shape)
	}
	return s
}

func hash(key uint32) uint16 { return uint16(key * 2654435761 >> 16) }

func (s *Set) index(text string) uint32 {
	key := binary.LittleEndian.Uint32([]byte(text[:gram]))
	s.filter[hash(key)] = true
	return key
}

// Add hides secret from now on, in its common encodings too, unless it is too short or ordinary to be one.
func (s *Set) Add(secret string) { s.add(strings.TrimSpace(secret), spellings(secret)) }

func (s *Set) add(secret string, forms []string) {
	random := forms != nil && looksRandom(secret)
	s.mu.Lock()
	defer s.mu.Unlock()
	if random && !slices.Contains(s.random, secret) {
		s.random = append(s.random, secret)
	}
	var news []fingerprint
	for _, form := range forms {
		if ordinary(form) {
			continue
		}
		if key := s.index(form); !slices.Contains(s.literals[key], form) {
			s.literals[key] = append(s.literals[key], form)
			s.longest = max(s.longest, len(form))
		}
		if f := fingerprintOf([]byte(form), random && form == secret); !s.known[f] {
			s.known[f], news = true, append(news, f)
		}
	}
	if news != nil {
		s.keep(news)
	}
}

// String returns text with its secrets hidden.
func (s *Set) String(text string) string {
	if len(text) < gram {
		return text
	}
	b := []byte(text)
	spans := s.find(b)
	if len(spans) == 0 {
		return text
	}
	return string(appendMasked(nil, b, spans, 0, len(b), Mask))
}

// Name is String for a text that identifies something, such as a test. A password like "postgres" may be
// a word of it, so it hides only a known secret that looks random, or that stands where a command has one.
func (s *Set) Name(text string) string {
	b := []byte(text)
	found := s.find(b)
	s.mu.RLock()
	defer s.mu.RUnlock()
	found = slices.DeleteFunc(found, func(at span) bool {
		secret := b[at.start:at.end]
		label := beforeSecret.FindSubmatch(b[:at.start])
		random := len(secret) >= gram && s.known[fingerprintOf(secret, true)]
		return !random && (label == nil || label[3] == nil && !secretName(string(label[1])+string(label[2])))
	})
	if len(found) > 0 {
		text = string(appendMasked(nil, b, found, 0, len(b), Mask))
	}
	for _, secret := range s.random { // it may overlap another
		text = strings.ReplaceAll(text, secret, Mask)
	}
	return text
}

// beforeSecret matches NAME=, --flag and the start of a URL with a password, at the end of a text.
var beforeSecret = regexp.MustCompile(`(?:([\w.-]+)=|\s(-[\w.-]+) |(://[^/:@\s]*:))["']?$`)

// looksRandom reports whether secret is unlike the words of a name: it is long, and has digits between letters.
func looksRandom(secret string) bool {
	const shortestRandom = 10
	return len(secret) >= shortestRandom && digitsInLetters.MatchString(wordWithDigits.ReplaceAllString(secret, "-"))
}

var (
	digitsInLetters = regexp.MustCompile(`[A-Za-z]\d+[A-Za-z]|[0-9a-f]{16}`)
	wordWithDigits  = regexp.MustCompile(`(?i)k[38]s|e2e|neo4j|v\d+(alpha|beta)\d+`)
)

// reach is how far from a byte the text can lie that decides whether it is hidden.
func (s *Set) reach() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.longest
}

// find returns the secrets in text, in order; those that overlap are joined.
func (s *Set) find(text []byte) []span {
	spans := joinTokens(text)
	s.mu.RLock()
	defer s.mu.RUnlock()
	for i := 0; i+gram <= len(text); i++ {
		key := binary.LittleEndian.Uint32(text[i:])
		if !s.filter[hash(key)] {
			continue
		}
		for _, literal := range s.literals[key] {
			if end := i + len(literal); end <= len(text) && string(text[i:end]) == literal {
				spans = append(spans, span{i, end})
			}
		}
		for _, f := range s.inherited[hash(key)] {
			if f.begins(text[i:]) {
				spans = append(spans, span{i, i + f.Length})
			}
		}
		for _, shape := range s.shapes[key] {
			if bytes.HasPrefix(text[i:], []byte(shape.prefix)) {
				spans = shape.match(spans, text[:min(len(text), i+longestShape)], i)
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	joined := spans[:0]
	for _, next := range spans {
		if last := len(joined) - 1; last >= 0 && next.start < joined[last].end {
			joined[last].end = max(joined[last].end, next.end)
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

// appendMasked appends text[from:to], with a mask for each span that starts in it.
func appendMasked(out, text []byte, spans []span, from, to int, mask string) []byte {
	for _, hidden := range spans {
		if hidden.start >= to {
			break
		}
		if hidden.start >= from {
			out = append(append(out, text[from:hidden.start]...), mask...)
		}
		from = max(from, min(hidden.end, to))
	}
	return append(out, text[from:to]...)
}
