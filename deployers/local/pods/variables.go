package pods

import "strings"

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// variables is an environment that keeps its order. The zero value is empty.
type variables struct {
	names  []string
	values map[string]string
}

func (v *variables) set(name, value string) {
	if v.values == nil {
		v.values = map[string]string{}
	}
	if _, known := v.values[name]; !known {
		v.names = append(v.names, name)
	}
	v.values[name] = value
}

// expand replaces $(NAME) by a variable that is set, and $$ by $. All else stays.
func (v *variables) expand(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		if out.WriteString(before); !found {
			return out.String()
		}
		name, rest, closed := strings.Cut(after, ")")
		if name, opened := strings.CutPrefix(name, "("); opened && closed {
			value, known := v.values[name]
			if !known {
				value = "$(" + name + ")"
			}
			out.WriteString(value)
			text = rest
			continue
		}
		out.WriteByte('$')
		text = strings.TrimPrefix(after, "$")
	}
}

func (v *variables) expandAll(texts []string) (expanded []string) {
	for _, text := range texts {
		expanded = append(expanded, v.expand(text))
	}
	return expanded
}

// over returns a process's whole environment: these variables, over those of its image and its runtime.
func (v *variables) over(image []string, hostname, home string) (entries []string) {
	var all variables
	all.set("PATH", defaultPath)
	all.set("HOME", home)
	for _, entry := range image {
		name, value, _ := strings.Cut(entry, "=")
		all.set(name, value)
	}
	all.set("HOSTNAME", hostname)
	for _, name := range v.names {
		all.set(name, v.values[name])
	}
	for _, name := range all.names {
		entries = append(entries, name+"="+all.values[name])
	}
	return entries
}
