package deployers_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/deployers"
)

func TestASimulationSurvivesYAMLAndJSON(t *testing.T) {
	for text, want := range map[string]deployers.Simulation{
		"true":  {All: true},
		"false": {},
		"[{image: 'postgres:*', ready-after: 2s}, {container: migrate, exit: 1, after: 5s}, " +
			"{labels: {app: broken}, waiting: ImagePullBackOff}, {after: 0s}]": {
			Rules: []deployers.SimulationRule{
				{Image: "postgres:*", ReadyAfter: 2 * time.Second},
				{Container: "migrate", Exit: new(int32(1)), After: 5 * time.Second},
				{Labels: map[string]string{"app": "broken"}, Waiting: "ImagePullBackOff"},
				{Exit: new(int32(0))},
			},
		},
	} {
		var got deployers.Simulation
		if err := yaml.Unmarshal([]byte(text), &got); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: %v\n%s", text, err, cmp.Diff(want, got))
		}
		for name, codec := range map[string]struct {
			marshal   func(any) ([]byte, error)
			unmarshal func([]byte, any) error
		}{"YAML": {yaml.Marshal, yaml.Unmarshal}, "JSON": {json.Marshal, json.Unmarshal}} {
			var again deployers.Simulation
			data, err := codec.marshal(want)
			if err == nil {
				err = codec.unmarshal(data, &again)
			}
			if err != nil || !cmp.Equal(again, want) {
				t.Errorf("%s through %s: %v\n%s", text, name, err, cmp.Diff(want, again))
			}
		}
	}
}

func TestAWrongSimulationIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"everything":                   "true, false or a list",
		"{image: nginx}":               "true, false or a list",
		"[nginx]":                      "must be a mapping",
		"[{imgae: nginx}]":             `no key "imgae"`,
		"[{image: }]":                  "has no value",
		"[{after: 5}]":                 "with a unit",
		"[{after: -1s}]":               "negative",
		"[{exit: 256}]":                "0 to 255",
		"[{exit: 0, forever: true}]":   "remove one",
		"[{reason: OOMKilled}]":        "needs exit",
		"[{waiting: Oops, after: 1s}]": "never starts",
	} {
		err := yaml.Unmarshal([]byte("\n"+text), new(deployers.Simulation))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%s: got %v, want line 2 and %q", text, err, want)
		}
	}
}
