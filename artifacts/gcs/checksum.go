package gcs

import (
	"encoding/base64"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"net/http"
	"strings"
)

// checksum is the CRC32C that the service keeps of each object.
type checksum struct{ hash.Hash32 }

func newChecksum() checksum { return checksum{crc32.New(crc32.MakeTable(crc32.Castagnoli))} }

func (c checksum) String() string { return base64.StdEncoding.EncodeToString(c.Sum(nil)) }

// verified returns a download's body, which ends in an error if it is not what was stored.
func verified(resp *http.Response) io.ReadCloser {
	_, want, stated := strings.Cut(strings.Join(resp.Header.Values("X-Goog-Hash"), ","), "crc32c=")
	// The checksum of an object that was unpacked on its way is that of the packed one.
	if !stated || resp.Uncompressed || resp.Header.Get("X-Goog-Stored-Content-Encoding") == "gzip" {
		return resp.Body
	}
	want, _, _ = strings.Cut(want, ",")
	return verifier{resp.Body, newChecksum(), want}
}

type verifier struct {
	io.ReadCloser
	sum  checksum
	want string
}

func (v verifier) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	_, _ = v.sum.Write(p[:n]) // a hash takes all
	if errors.Is(err, io.EOF) && v.sum.String() != v.want {
		err = errors.New("the download does not match its checksum")
	}
	return n, err
}
