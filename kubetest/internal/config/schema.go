package config

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// schema is the part of JSON Schema, draft 7, that we use.
type schema struct {
	Draft       string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Const       int                `json:"const,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	OneOf       []*schema          `json:"oneOf,omitempty"`
	Others      json.RawMessage    `json:"additionalProperties,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

// Schema returns the JSON schema of the file.
func (d *Document) Schema() []byte {
	closed := json.RawMessage("false")
	profile := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Others: closed}
	file := schema{
		Draft: "http://json-schema.org/draft-07/schema#", Title: FileName, Type: profile.Type, Others: closed,
		Definitions: map[string]*schema{"profile": profile},
		Properties: map[string]*schema{
			"version": {Description: "the version of this file's format", Const: Version},
			"profiles": {
				Description: "settings that --profile chooses by name", Type: profile.Type,
				Others: json.RawMessage(`{"$ref": "#/definitions/profile"}`),
			},
		},
	}
	for _, e := range d.Entries() {
		if value, _, _ := e.parts(); !e.Is(noKey) {
			profile.Properties[e.Key] = schemaOf(value, e.Tag.Get("help"))
			file.Properties[e.Key] = &schema{Ref: "#/definitions/profile/properties/" + e.Key}
		}
	}
	data, _ := json.MarshalIndent(file, "", "  ") // it holds nothing that JSON cannot
	return append(data, '\n')
}

// schemaOf describes the type that value points to.
func schemaOf(value any, help string) *schema {
	scalar := []string{"string", "number", "boolean"}
	s := &schema{Description: help, Type: scalar}
	switch value.(type) {
	case *bool, **bool:
		s.Type = []string{"boolean"}
	case *int:
		s.Type = []string{"integer"}
	case *Parallelism:
		s.Type = []string{"integer", "boolean"}
	case *time.Duration:
		s.Type, s.Pattern = []string{"string", "integer"}, `^(0|([0-9.]+(ns|us|ms|s|m|h))+)$`
	case *deployers.Simulation:
		s.Type, s.Items = []string{"boolean", "array"}, &schema{Type: []string{"object"}}
	case *Pairs, *Images, *Matrix, *job.Env:
		s.Type, s.Items = []string{"object", "array", "string"}, &schema{Type: []string{"string"}, Pattern: "="}
	case *Steps:
		s.Type, s.Items = []string{"array", "null"}, stepSchema()
	default:
		switch reflect.Indirect(reflect.ValueOf(value)).Kind() {
		case reflect.Slice, reflect.Pointer:
			s.Type, s.Items = append(scalar, "array"), &schema{Type: scalar}
		case reflect.Map:
			s.Type = []string{"object"}
		}
	}
	return s
}

func stepSchema() *schema {
	step := &schema{}
	for _, kind := range steps.Kinds() {
		one := &schema{
			Type: []string{"object"}, Required: []string{kind.Key}, Others: json.RawMessage("false"), Properties: map[string]*schema{},
		}
		for _, f := range fieldsOf(&job.Step{Action: kind.New()}) {
			one.Properties[f.key] = schemaOf(f.value, f.help)
		}
		step.OneOf = append(step.OneOf, one)
	}
	return step
}
