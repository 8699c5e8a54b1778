package testbin

import (
	"cmp"
	"debug/elf"
	"debug/macho"
	"io"
	"os"
	"slices"
)

// executable is the parts of an ELF or Mach-O file that hold Go's functions.
type executable struct {
	file      *os.File
	arm64     bool
	lineTable []byte
	code      io.ReaderAt // begins at the address text
	// goText is where Go's code begins: after text, if a C linker put its own first.
	text, goText uint64
}

func open(path string) (*executable, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	exe := &executable{file: file}
	if f, notELF := elf.NewFile(file); notELF == nil {
		err = exe.readELF(f)
	} else if f, notMachO := macho.NewFile(file); notMachO == nil {
		err = exe.readMachO(f)
	} else {
		err = ErrNotGoTest
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return exe, nil
}

func (e *executable) readELF(f *elf.File) (err error) {
	text, table := f.Section(".text"), cmp.Or(f.Section(".gopclntab"), f.Section(".data.rel.ro.gopclntab"))
	if text == nil || table == nil {
		return ErrNotGoTest
	}
	e.arm64, e.code, e.text, e.goText = f.Machine == elf.EM_AARCH64, text, text.Addr, text.Addr
	if f.Section(".init") != nil { // only a C linker makes one
		symbols, _ := f.Symbols() // a stripped file has none
		if at := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "runtime.text" }); at >= 0 {
			e.goText = symbols[at].Value
		}
	}
	e.lineTable, err = table.Data()
	return err
}

func (e *executable) readMachO(f *macho.File) (err error) {
	text, table := f.Section("__text"), f.Section("__gopclntab")
	if text == nil || table == nil {
		return ErrNotGoTest
	}
	e.arm64, e.code, e.text, e.goText = f.Cpu == macho.CpuArm64, text, text.Addr, text.Addr
	e.lineTable, err = table.Data()
	return err
}
