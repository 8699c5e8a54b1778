package manual

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	code    = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	mention = regexp.MustCompile(`\bdocs/[a-z/-]+\.md\b`)
)

func hasAnchor(page []byte, anchor string) bool {
	for _, match := range heading.FindAllSubmatch(page, -1) {
		words := regexp.MustCompile(`[^a-z0-9 _-]`).ReplaceAllString(strings.ToLower(string(match[1])), "")
		if strings.ReplaceAll(words, " ", "-") == anchor {
			return true
		}
	}
	return false
}

// Messages and comments name pages too.
func TestEveryLinkLeadsSomewhere(t *testing.T) {
	project, links := os.DirFS(clitest.Root(t)), 0
	err := fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && (entry.Name() == "testdata" || name == ".git" || name == "_artifacts") {
			return cmp.Or(err, fs.SkipDir)
		}
		if path.Ext(name) != ".md" && path.Ext(name) != ".go" {
			return nil
		}
		text, err := fs.ReadFile(project, name)
		for _, page := range mention.FindAllString(string(text), -1) {
			if _, err := fs.Stat(project, page); err != nil && !strings.HasSuffix(name, "_test.go") {
				t.Errorf("%s names %s, which does not exist", name, page)
			}
		}
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(string(text), ""), -1) {
			if path.Ext(name) != ".md" {
				break
			}
			links++
			target := path.Join(path.Dir(name), cmp.Or(match[1], path.Base(name)))
			_, missing := fs.Stat(project, target)
			if page, _ := fs.ReadFile(project, target); missing != nil || match[2] != "" && !hasAnchor(page, match[2]) {
				t.Errorf("%s links to %s, which does not exist", name, strings.Trim(match[0], "]()"))
			}
		}
		return err
	})
	if err != nil || links == 0 {
		t.Fatalf("%d links: %v", links, err)
	}
}
