package testbin

import (
	"bytes"
	"debug/gosym"
	"encoding/binary"
	"iter"
	"regexp"
	"slices"
)

// closure matches what the compiler adds to a function's name for a function literal in it.
var closure = regexp.MustCompile(`\.(?:func|gowrap|deferwrap)\d+.*$`)

// callers returns the names of the functions that reach target by direct calls. A function literal counts as its owner's.
func (e *executable) callers(table *gosym.Table, target *gosym.Func) (map[string]bool, error) {
	found := map[string]bool{target.Name: true}
	var code []byte
	for wanted := map[uint64]bool{target.Entry: true}; len(wanted) > 0; {
		added := map[string]bool{}
		for _, f := range table.Funcs {
			if found[f.Name] || !mayCallGinkgo(f.Name) {
				continue
			}
			code = slices.Grow(code[:0], int(f.End-f.Entry))[:f.End-f.Entry]
			if n, err := e.code.ReadAt(code, int64(f.Entry-e.text)); n == 0 && len(code) > 0 {
				return nil, err
			}
			for callee := range e.calls(code, f.Entry) {
				if wanted[callee] {
					added[f.Name], added[closure.ReplaceAllString(f.Name, "")] = true, true
				}
			}
		}
		wanted = map[uint64]bool{}
		for _, f := range table.Funcs {
			if added[f.Name] {
				found[f.Name], wanted[f.Entry] = true, true
			}
		}
	}
	return found, nil
}

// libraries matches the functions of the large modules that do not import Ginkgo. Passing over them only saves time.
var libraries = regexp.MustCompile(`^(?:runtime[./]|crypto/|net[./]|type:|k8s\.io/(?:api|apimachinery|client-go)/|google\.golang\.org/|golang\.org/x/)`)

func mayCallGinkgo(name string) bool { return !libraries.MatchString(name) }

// calls yields the targets of what may be direct calls in code that begins at an address.
// On amd64 some are only bytes that look like one, which do not lead to a function's entry.
func (e *executable) calls(code []byte, address uint64) iter.Seq[uint64] {
	const (
		callAMD64 = 0xe8 // and 32 bits of distance from the next instruction
		callARM64 = 0x25 // in the top six bits, and 26 of distance in words
	)
	return func(yield func(uint64) bool) {
		for at := 0; e.arm64 && at+4 <= len(code); at += 4 {
			word := binary.LittleEndian.Uint32(code[at:])
			if word>>26 == callARM64 && !yield(address+uint64(int64(at)+int64(int32(word<<6)>>4))) {
				return
			}
		}
		for at := 0; !e.arm64; at++ {
			skip := bytes.IndexByte(code[at:], callAMD64)
			if at += skip; skip < 0 || at+5 > len(code) {
				return
			}
			if !yield(address + uint64(int64(at+5)+int64(int32(binary.LittleEndian.Uint32(code[at+1:]))))) {
				return
			}
		}
	}
}
