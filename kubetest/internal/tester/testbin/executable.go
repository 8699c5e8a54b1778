package testbin

import (
	"cmp"
	"debug/elf"
	"debug/gosym"
	"debug/macho"
	"os"
)

// functionTable returns the table that every Go binary has, also a stripped one. Its addresses begin at zero.
func functionTable(path string) (*gosym.Table, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data []byte
	err = ErrNotGoTest
	if f, notELF := elf.NewFile(file); notELF == nil {
		if section := cmp.Or(f.Section(".gopclntab"), f.Section(".data.rel.ro.gopclntab")); section != nil {
			data, err = section.Data()
		}
	} else if f, notMachO := macho.NewFile(file); notMachO == nil {
		if section := f.Section("__gopclntab"); section != nil {
			data, err = section.Data()
		}
	}
	if err != nil {
		return nil, err
	}
	return gosym.NewTable(nil, gosym.NewLineTable(data, 0))
}
