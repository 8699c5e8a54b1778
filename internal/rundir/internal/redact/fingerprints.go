package redact

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
)

// fingerprint lets another process find one spelling of a secret in a text, without holding it.
// Head and Tail are short hashes of its ends, which spare most places the sum.
type fingerprint struct {
	Head   uint16 `json:"head"`
	Tail   uint8  `json:"tail"`
	Length int    `json:"length"`
	Sum    uint64 `json:"sum"`
	Random bool   `json:"random,omitempty"` // it is hidden in names too
}

func fingerprintOf(text []byte, random bool) fingerprint {
	return fingerprint{hash(binary.LittleEndian.Uint32(text)), tailOf(text), len(text), sumOf(text), random}
}

func tailOf(text []byte) uint8 { return uint8(hash(binary.LittleEndian.Uint32(text[len(text)-gram:]))) }

func sumOf(text []byte) uint64 {
	sum := sha256.Sum256(text)
	return binary.LittleEndian.Uint64(sum[:])
}

// begins reports whether text begins with the spelling.
func (f fingerprint) begins(text []byte) bool {
	return f.Length <= len(text) && tailOf(text[:f.Length]) == f.Tail && sumOf(text[:f.Length]) == f.Sum
}

// Keep hides the secrets that other sets have kept in a file, and keeps this one's there, now and as it learns more.
func (s *Set) Keep(path string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.files, path) {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(file)
	kept := map[fingerprint]bool{}
	for line := range bytes.Lines(data) {
		var f fingerprint
		if json.Unmarshal(line, &f) != nil || f.Length < gram { // a crash tore it
			continue
		}
		kept[f] = true
		if !s.known[f] {
			s.known[f], s.filter[f.Head], s.longest = true, true, max(s.longest, f.Length)
			s.inherited[f.Head] = append(s.inherited[f.Head], f)
		}
	}
	var missing []fingerprint
	for f := range s.known {
		if !kept[f] {
			missing = append(missing, f)
		}
	}
	s.files = append(s.files, path)
	return errors.Join(err, appendTo(file, missing))
}

// keep adds fingerprints to those files of Keep that are still there.
func (s *Set) keep(news []fingerprint) {
	for _, path := range s.files {
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
			_ = appendTo(file, news) // a full disk fails the run elsewhere
		}
	}
}

// appendTo closes the file. It begins with a line end, in case the last line was torn.
func appendTo(file *os.File, all []fingerprint) error {
	var lines []byte
	for _, f := range all {
		line, _ := json.Marshal(f) // numbers cannot fail
		lines = append(append(lines, '\n'), line...)
	}
	_, err := file.Write(lines)
	return errors.Join(err, file.Close())
}
