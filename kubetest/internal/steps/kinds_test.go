package steps

import "testing"

func TestThePlannerKnowsEveryKind(t *testing.T) {
	for _, kind := range Kinds() {
		switch kind.New().(type) {
		case Change, testAction, *Upgrade:
		default:
			t.Errorf("the step %s lacks a method of Change or of testAction", kind.Key)
		}
	}
}
