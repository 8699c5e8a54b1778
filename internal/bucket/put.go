package bucket

import (
	"context"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
)

// Parallel is how many objects to put at once.
const Parallel = 16

// PutText stores a small object that may be replaced later, such as a marker.
func PutText(ctx context.Context, store Store, at URL, text string) error {
	return store.Put(ctx, Object{URL: at, ContentType: contentType(at.Path, textOf(text)), Mutable: true}, textOf(text))
}

func textOf(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

// PutFile stores a file as far as it has been written by now.
func PutFile(ctx context.Context, store Store, at URL, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	content := io.NewSectionReader(file, 0, info.Size())
	return store.Put(ctx, Object{URL: at, ContentType: contentType(at.Path, content)}, content)
}

const plainText = "text/plain; charset=utf-8"

// contentType does not ask the system's tables, which differ between machines.
func contentType(name string, content io.ReaderAt) string {
	switch strings.ToLower(path.Ext(name)) {
	case ".txt", ".log", ".jsonl", ".yaml", ".yml", ".csv", ".md": // so that a browser shows them
		return plainText
	case ".json":
		return "application/json"
	case ".xml":
		return "application/xml"
	case ".html":
		return "text/html; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	case ".gz", ".tgz":
		return "application/gzip"
	}
	head := make([]byte, 512)
	n, _ := content.ReadAt(head, 0)
	sniffed := http.DetectContentType(head[:n])
	if strings.HasPrefix(sniffed, "text/") {
		return plainText // output that looks like a page is still not one
	}
	return sniffed
}
