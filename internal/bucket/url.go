package bucket

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// URL names an object, or a prefix of objects. Path has no slash at either end.
type URL struct {
	Bucket, Path string
}

var bucketName = regexp.MustCompile(`^[a-z0-9]([a-z0-9._-]*[a-z0-9])?$`)

// Parse reads gs://BUCKET[/PATH]. Nothing in it is escaped, so it refuses what a URL would misread.
func Parse(text string) (URL, error) {
	rest, ok := strings.CutPrefix(text, "gs://")
	if !ok {
		return URL{}, fmt.Errorf("%q is not a bucket address; write gs://BUCKET/PATH", text)
	}
	name, object, _ := strings.Cut(rest, "/")
	if len(name) > 222 || !bucketName.MatchString(name) {
		return URL{}, fmt.Errorf("%q: a bucket's name is lower-case letters, digits, dots, dashes and underscores", text)
	}
	if slices.Contains(strings.Split(object, "/"), "..") || strings.ContainsAny(object, "#?%") ||
		!utf8.ValidString(object) || strings.ContainsFunc(object, unicode.IsControl) {
		return URL{}, fmt.Errorf("%q: a path in a bucket cannot hold .., #, ?, %% or control characters", text)
	}
	return URL{Bucket: name}.Join(object), nil
}

// Join returns the address of something below u.
func (u URL) Join(elements ...string) URL {
	u.Path = strings.TrimPrefix(path.Join("/", u.Path, path.Join(elements...)), "/")
	return u
}

func (u URL) String() string { return "gs://" + path.Join(u.Bucket, u.Path) }
