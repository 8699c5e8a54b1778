package project

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	dockerfileName = regexp.MustCompile(`^(?:(.+)\.)?(?:Docker|Container)file(?:[.-](.+))?$`)
	continuation   = regexp.MustCompile(`\\[ \t]*\n(?:\s*#.*\n)*`)
)

// readDockerfile returns a Dockerfile as a source. If all that it copies into its last stage is one of the
// project's Go programs, that program stands for it, since it builds in seconds and without an engine.
func (t *tree) readDockerfile(file string) source {
	s := source{dockerfile: file, context: path.Dir(file)}
	var (
		copies, builds [][]string
		entrypoint     string
		workdir        = "/"
	)
	for line := range strings.Lines(continuation.ReplaceAllString(t.text(file), " ")) {
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n[],\"'", r) })
		operands := slices.DeleteFunc(slices.Clone(words), func(word string) bool { return strings.HasPrefix(word, "--") })
		if len(operands) < 2 {
			continue
		}
		switch instruction := strings.ToUpper(operands[0]); {
		case instruction == "FROM":
			copies, entrypoint, workdir = nil, "", "/"
		case instruction == "WORKDIR":
			workdir = resolve(workdir, operands[1])
		case instruction == "RUN" && strings.Contains(line, "go build"):
			builds = append(builds, words)
		case instruction == "ENTRYPOINT", instruction == "CMD" && entrypoint == "":
			entrypoint = operands[1]
		case instruction == "COPY", instruction == "ADD":
			copies = append(copies, operands[1:])
			if !strings.Contains(line, "--from=") && !t.matches(path.Join(s.context, operands[1])) && t.matches(path.Clean(operands[1])) {
				s.context = "."
			}
		}
	}
	if len(copies) != 1 || len(copies[0]) != 2 || entrypoint == "" {
		return s
	}
	from, to, name := copies[0][0], copies[0][1], path.Base(entrypoint)
	if path.Base(from) != name && path.Base(to) != name {
		return s
	}
	s.program = t.programBuilt(builds, name)
	if s.program != "" {
		s.names, s.target = []string{t.programName(s.program)}, entrypoint
		if strings.Contains(entrypoint, "/") {
			s.target = resolve(workdir, entrypoint)
		}
	}
	return s
}

func resolve(dir, file string) string {
	if path.IsAbs(file) {
		return file
	}
	return path.Join(dir, file)
}

func (t *tree) matches(pattern string) bool {
	found, _ := fs.Glob(t, pattern)
	return len(found) > 0
}

// programBuilt returns the main package that a "go build" names, or that has a binary's name, or that is the project's main one.
func (t *tree) programBuilt(builds [][]string, name string) string {
	programs := t.programs()
	for _, words := range builds {
		for _, word := range slices.Backward(words) {
			if strings.HasSuffix(word, ".go") {
				word = path.Dir(word)
			} else if !strings.HasPrefix(word, ".") {
				continue
			}
			if len(builds) == 1 && slices.Contains(programs, path.Clean(word)) {
				return path.Clean(word)
			}
		}
	}
	for _, fits := range []func(string) bool{
		func(dir string) bool { return squeezed(t.programName(dir)) == squeezed(name) },
		func(dir string) bool { return name == "manager" && (dir == "." || dir == "cmd") },
	} {
		if at := slices.IndexFunc(programs, fits); at >= 0 {
			return programs[at]
		}
	}
	return ""
}
