package hollow

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
)

// imageGrammar is that of the OCI distribution specification, with a registry in front.
var imageGrammar = sync.OnceValue(func() *regexp.Regexp {
	const (
		registry  = `(?:[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(?::[0-9]+)?`
		component = `[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*`
	)
	return regexp.MustCompile(
		`^(?:` + registry + `/)?` + component + `(?:/` + component + `)*(?::\w[\w.-]*)?(?:@[a-z0-9]+:[0-9a-f]{32,})?$`)
})

// splitImage returns an image's repository, as Docker Hub's short form is spelled out, and its tag.
func splitImage(image string) (repository, tag string) {
	repository, _, _ = strings.Cut(image, "@")
	if at := strings.LastIndex(repository, ":"); at > strings.LastIndex(repository, "/") {
		repository, tag = repository[:at], repository[at+1:]
	}
	if first, _, nested := strings.Cut(repository, "/"); !nested || !strings.ContainsAny(first, ".:") && first != "localhost" {
		repository = "docker.io/" + repository
	}
	if name, onHub := strings.CutPrefix(repository, "docker.io/"); onHub && !strings.Contains(name, "/") {
		repository = "docker.io/library/" + name
	}
	return repository, cmp.Or(tag, "latest")
}

// spellings lists the names by which a rule can mean an image: as it is written, and
// in full with any number of leading elements left off, with and without the tag.
func spellings(image string) []string {
	names := []string{image}
	repository, tag := splitImage(image)
	for more := true; more; _, repository, more = strings.Cut(repository, "/") {
		names = append(names, repository, repository+":"+tag)
	}
	return names
}
