package image

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// KoPrefix begins the name of an image that is the Go main package of an import path, as ko has it.
const KoPrefix = "ko://"

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// LocalName returns the name under which nodes are given an image. That is its own, unless it is a
// ko:// name, which no runtime accepts. Such an image is tagged by its digest, if that is known.
func LocalName(imageName, digest string) string {
	importPath, isKo := strings.CutPrefix(imageName, KoPrefix)
	if !isKo {
		return imageName
	}
	parts := []string{"ko.local"}
	for part := range strings.SplitSeq(strings.ToLower(importPath), "/") {
		parts = append(parts, strings.Trim(notAlphanumeric.ReplaceAllString(part, "-"), "-"))
	}
	return path.Join(parts...) + ":" + contentTag(digest)
}

func contentTag(digest string) string {
	return fmt.Sprintf("kubetest-%.16s", strings.TrimPrefix(digest, "sha256:"))
}

// Canonical spells out the registry and the tag that a name implies, so that equal names compare equal.
func Canonical(imageName string) string {
	if tag, err := name.NewTag(imageName); err == nil && !strings.HasPrefix(imageName, KoPrefix) {
		return tag.Name()
	}
	return imageName
}

// ShortName returns the last element of a name, without its tag: "controller" for example.com/controller:v1.
func ShortName(imageName string) string {
	short, _, _ := strings.Cut(path.Base(LocalName(imageName, "")), ":")
	return short
}

// withTag spells out the tag that a name implies.
func withTag(imageName string) string {
	if strings.Contains(path.Base(imageName), ":") {
		return imageName
	}
	return imageName + ":latest"
}
