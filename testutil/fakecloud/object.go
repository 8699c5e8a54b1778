package fakecloud

import (
	"encoding/json"
	"strings"
)

// object is a Google resource. Untyped JSON lets one piece of code serve every kind.
type object map[string]any

func (o object) String() string {
	data, _ := json.Marshal(o)
	return string(data)
}

func asObject(value any) object {
	if o, ok := value.(object); ok {
		return o
	}
	o, _ := value.(map[string]any)
	return o
}

func (o object) at(keys ...string) any {
	for _, key := range keys[:len(keys)-1] {
		o = asObject(o[key])
	}
	return o[keys[len(keys)-1]]
}

func (o object) text(keys ...string) string {
	text, _ := o.at(keys...).(string)
	return text
}

func (o object) list(keys ...string) (objects []object) {
	values, _ := o.at(keys...).([]any)
	for _, value := range values {
		objects = append(objects, asObject(value))
	}
	return objects
}

func (o object) texts(keys ...string) (texts []string) {
	values, _ := o.at(keys...).([]any)
	for _, value := range values {
		text, _ := value.(string)
		texts = append(texts, text)
	}
	return texts
}

// references returns the paths of the resources that a value depends on.
func references(value any) (paths []string) {
	switch value := value.(type) {
	case string:
		if strings.HasPrefix(value, "projects/") && !strings.Contains(value, "/images/") {
			return []string{value}
		}
	case []any:
		for _, item := range value {
			paths = append(paths, references(item)...)
		}
	default:
		for key, item := range asObject(value) {
			if key != "instances" { // a pool does not hold on to its members
				paths = append(paths, references(item)...)
			}
		}
	}
	return paths
}
