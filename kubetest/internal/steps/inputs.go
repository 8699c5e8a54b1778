package steps

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// largeFile is the size above which a file is known by its time, to spare reading it.
const largeFile = 1 << 20

// writeInputs writes what identifies the files and directories in dir that the command names, such as
// a script or a chart. It leaves out hidden and run directories, and what cannot be read.
func (c Command) writeInputs(to io.Writer, dir string) {
	files := os.DirFS(filepath.Join(dir, "."))
	for _, word := range c {
		name := filepath.Clean(word[strings.LastIndex(word, "=")+1:])
		if word == "" || strings.HasSuffix(word, "=") || !filepath.IsLocal(name) {
			continue
		}
		_ = fs.WalkDir(files, name, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil // most words name no file
			}
			if _, err := fs.Stat(files, path+"/events.jsonl"); entry.IsDir() && path != name && (err == nil || strings.HasPrefix(entry.Name(), ".")) {
				return fs.SkipDir
			}
			switch info, err := fs.Stat(files, path); {
			case err != nil || !info.Mode().IsRegular():
			case info.Size() > largeFile:
				fmt.Fprintf(to, "%q %d %d\n", path, info.Size(), info.ModTime().UnixNano())
			default:
				content, _ := fs.ReadFile(files, path)
				fmt.Fprintf(to, "%q %x\n", path, content)
			}
			return nil
		})
	}
}
