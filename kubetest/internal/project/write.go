package project

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/internal/plaintext"
)

// file is YAML with comments.
type file struct{ strings.Builder }

func (f *file) line(text, comment string) {
	if comment != "" {
		text = fmt.Sprintf("%-39s # %s", text, plaintext.Line(comment))
	}
	f.WriteString(text + "\n")
}

// YAML returns the kubetest.yaml for an operating system.
func (p *Proposal) YAML(goos string) string {
	var f file
	f.line("# Run this job with: kubetest --up --test --down", "")
	for _, doubt := range p.Doubts {
		f.line("# To check: "+plaintext.Line(doubt), "")
	}
	if p.version != "" {
		f.line("extract: "+p.version, p.versionReason)
	}
	addons := slices.Clone(p.install.addons)
	if goos == "linux" {
		f.line("pull: true", "really run others' images; simulate: true needs no registry")
	} else {
		f.line("deployment: kind", "the default cluster runs containers only on Linux")
		addons = slices.DeleteFunc(addons, func(name string) bool { return name == "disks" }) // kind binds claims itself
	}
	if len(addons) > 0 {
		f.line("addons: "+list(addons), "stand-ins for what the manifests and tests need of a cluster")
	}
	if len(p.images) > 0 {
		f.line("images:", "built at each run, under the names that the manifests use")
	}
	for _, built := range p.images {
		f.image(built)
	}
	if p.install.dir != "" || len(p.tests.suites)+len(p.tests.commands) > 0 {
		f.line("steps:", "")
	}
	f.installation(p.install, p.tests.programs)
	f.suites("  ", p.tests.suites)
	for _, command := range p.tests.commands {
		f.line("  - test: "+list(command), "")
	}
	if len(p.tests.envtest) > 0 {
		f.line("profiles:", "")
		f.line("  envtest:", "kubetest --profile=envtest --test")
		f.line("    deployment: envtest", "")
		f.line("    steps:", "")
		f.suites("      ", p.tests.envtest)
	}
	return f.String()
}

func (f *file) image(built builtImage) {
	key := "  " + scalar(built.name) + ": "
	switch {
	case built.program != "" && built.dockerfile != "":
		f.line(key+scalar(local(built.program)+":"+built.target), "only the program of "+built.dockerfile+", built without an engine")
	case built.program != "":
		f.line(key+scalar(local(built.program)+":"+built.target), "")
	case built.context == path.Dir(built.dockerfile):
		f.line(key+"{dockerfile: "+scalar(built.dockerfile)+"}", "")
	default:
		f.line(key+"{dockerfile: "+scalar(built.dockerfile)+", context: "+scalar(built.context)+"}", "")
	}
}

func (f *file) installation(way installation, programs []string) {
	namespace := scalar(cmp.Or(way.namespace, "default"))
	switch {
	case way.release != "":
		f.line(fmt.Sprintf("  - {helm: %s, release: %s, namespace: %s}", scalar(local(way.dir)), scalar(way.release), namespace), "")
	case way.dir != "":
		comment := ""
		if way.usesKo() {
			comment = "its ko:// images are built at each run"
		}
		f.line("  - apply: "+scalar(local(way.dir)), comment)
	}
	if len(programs) > 0 {
		f.line("  - run: "+list(append([]string{"go", "build", "-o", "bin/"}, programs...)), "the programs that the tests run")
	}
	if way.hasChartTests {
		f.line(fmt.Sprintf("  - {helm-test: %s, namespace: %s}", scalar(way.release), namespace), "")
	}
}

func (f *file) suites(indent string, suites []suite) {
	for _, s := range suites {
		f.line(indent+"- suite: "+scalar(s.pattern), "")
		if len(s.tags) > 0 {
			f.line(indent+"  tags: "+list(s.tags), "")
		}
		if len(s.args) > 0 {
			f.line(indent+"  args: "+list(s.args), "")
		}
		if s.home {
			f.line(indent+"  home: private", "it reads ~/.kube/config")
		}
		if s.network {
			f.line(indent+"  network: cluster", "it uses the addresses of pods or Services")
		}
	}
}

// plain matches the texts that need no quotes, also between brackets. kubetest reads no text as a number or a truth value.
var plain = regexp.MustCompile(`^(?:\.|[\w./-][\w./:=$()@-]*[\w./)])$`)

func scalar(text string) string {
	if plain.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

func list(texts []string) string {
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, scalar(text))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
