package settings

import (
	"encoding/json"
	"time"

	"github.com/spf13/pflag"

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

// Schema returns the JSON schema of a file for these flags.
func Schema(flags []*pflag.Flag) ([]byte, error) {
	closed := json.RawMessage("false")
	profile := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Others: closed}
	file := schema{
		Draft: "http://json-schema.org/draft-07/schema#", Title: "kubetest.yaml", Type: profile.Type, Others: closed,
		Definitions: map[string]*schema{"profile": profile},
		Properties: map[string]*schema{
			"version":  {Description: "the version of this file's format", Const: Version},
			"profiles": {Description: "settings that --profile chooses by name", Type: profile.Type, Others: json.RawMessage(`{"$ref": "#/definitions/profile"}`)},
		},
	}
	profile.Properties[StepsKey] = stepsSchema()
	for _, flag := range flags {
		profile.Properties[Key(flag.Name)] = property(flag)
	}
	for key := range profile.Properties {
		file.Properties[key] = &schema{Ref: "#/definitions/profile/properties/" + key}
	}
	data, err := json.MarshalIndent(file, "", "  ")
	return append(data, '\n'), err
}

func property(flag *pflag.Flag) *schema {
	scalar := []string{"string", "number", "boolean"}
	_, usage := pflag.UnquoteUsage(flag)
	s := &schema{Description: usage, Type: scalar}
	switch kind := flag.Value.Type(); {
	case flag.Name == "simulate":
		s.Type, s.Items = []string{"boolean", "array"}, &schema{Type: []string{"object"}}
	case Keyed(flag.Name):
		s.Type, s.Items = []string{"object", "array", "string"}, &schema{Type: []string{"string"}, Pattern: "="}
	case Repeatable(flag):
		s.Type, s.Items = append(scalar, "array"), &schema{Type: scalar}
	case kind == "bool":
		s.Type = []string{"boolean"}
	case kind == "int" && flag.NoOptDefVal != "":
		s.Type = []string{"integer", "boolean"}
	case kind == "int":
		s.Type = []string{"integer"}
	case kind == "duration":
		s.Type, s.Pattern = []string{"string", "integer"}, durationPattern
	}
	return s
}

const durationPattern = `^(0|([0-9.]+(ns|us|ms|s|m|h))+)$`

func stepsSchema() *schema {
	scalar, step := []string{"string", "number", "boolean"}, &schema{}
	for _, kind := range steps.Kinds() {
		one := &schema{Type: []string{"object"}, Required: []string{kind.Key}, Others: json.RawMessage("false"), Properties: map[string]*schema{}}
		for _, f := range fieldsOf(&job.Step{Action: kind.New()}) {
			s := &schema{Description: f.help, Type: scalar}
			switch f.value.(type) {
			case *bool:
				s.Type = []string{"boolean"}
			case *time.Duration:
				s.Pattern = durationPattern
			case *job.Env:
				s.Type = []string{"object", "array"}
			case *[]string, *steps.Command:
				s.Type, s.Items = append(scalar, "array"), &schema{Type: scalar}
			}
			one.Properties[f.key] = s
		}
		step.OneOf = append(step.OneOf, one)
	}
	return &schema{Description: "what to do on the cluster, in order", Type: []string{"array", "null"}, Items: step}
}
