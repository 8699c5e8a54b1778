package redact

import (
	"reflect"
	"regexp"
	"strings"
)

// AddFrom adds the secrets in the exported fields of a value, at any depth. It reads a list of
// strings as a command line or as variables, a map of strings as options, and any other string as a script.
func (s *Set) AddFrom(value reflect.Value) { s.addFrom(value, map[uintptr]bool{}) }

var variable = regexp.MustCompile(`(?s)^(\w+)=(.*)`)

// pathVariable matches the variables that are named like secrets and always hold a path, which may not exist yet.
var pathVariable = regexp.MustCompile(`^(?:PWD|GOOGLE_APPLICATION_CREDENTIALS)=/\S*$`)

func (s *Set) addFrom(value reflect.Value, visited map[uintptr]bool) {
	switch value.Kind() {
	case reflect.String:
		if strings.ContainsAny(value.String(), "=@ ") {
			s.AddArgs([]string{value.String()})
		}
	case reflect.Pointer:
		if !visited[value.Pointer()] {
			visited[value.Pointer()] = true
			s.addFrom(value.Elem(), visited)
		}
	case reflect.Interface:
		s.addFrom(value.Elem(), visited)
	case reflect.Struct:
		for field, content := range value.Fields() {
			if field.IsExported() || field.Anonymous {
				s.addFrom(content, visited)
			}
		}
	case reflect.Map:
		for key, entry := range value.Seq2() {
			if key.Kind() == reflect.String && entry.Kind() == reflect.String {
				s.AddNamed(key.String(), entry.String())
			}
			s.addFrom(entry, visited)
		}
	case reflect.Slice:
		var words []string
		for _, item := range value.Seq2() {
			if item.Kind() != reflect.String {
				s.addFrom(item, visited)
				continue
			}
			if pathVariable.MatchString(item.String()) {
				continue
			}
			words = append(words, item.String())
			if parts := variable.FindStringSubmatch(item.String()); parts != nil {
				s.AddNamed(parts[1], parts[2])
			}
		}
		s.AddArgs(words)
	}
}

// setting matches a line of YAML, JSON, INI or the like that gives a key a value, or begins a section.
var setting = regexp.MustCompile(`^(?:- |export )?"?([A-Za-z_][\w./-]*)"?\s*(?::(?:\s+|$)|=\s*([^=\s]))(.*)|^\[[\w .-]+\]$`)

// AddData is Add for a value that may be a whole file. Of a file's settings it adds only those that are named
// as secrets or look random, since a line such as "apiVersion: v1" must not vanish from every log.
func (s *Set) AddData(data string) {
	var opaque []string
	settings := false
	for line := range strings.Lines(strings.TrimSpace(data)) {
		parts := setting.FindStringSubmatch(strings.TrimSpace(line))
		if parts == nil || len(line) == len(strings.TrimSpace(data)) {
			opaque = append(opaque, line)
			continue
		}
		settings = true
		value := strings.Trim(parts[2]+parts[3], `"', `)
		s.AddNamed(parts[1], value)
		if looksRandom(value) {
			s.Add(value)
		}
	}
	if settings {
		s.add(data, inBase64(data))
		data = strings.Join(opaque, "")
	}
	s.addParts(data)
	s.Add(data)
}
