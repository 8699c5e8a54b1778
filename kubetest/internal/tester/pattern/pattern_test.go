package pattern

import "testing"

func TestSoundPatternsAreAccepted(t *testing.T) {
	for _, text := range []string{
		`\[Conformance\]`, `\[Slow\]|\[Feature:.+\]`, `\[Driver:.gcepd\]`, `\[Conformance]`, `[Ss]ervice`, `[a-z]+`, `[A-Za-z0-9_-]`,
		`[abc]`, `[aeiou]`,
		`[^\]]`, `[^Slow]`, `[[:alpha:]]`, `[0-9a-fxX]`, `\Q[Slow]\E`, `.`, `.*`, `^.*$`, `(?i).*`, `^$`, `doesn’t`, `say "hi"`,
		`(alpha|)beta`, `a\|`, `$HOME, \d`,
	} {
		if fault := Check(text); fault != nil {
			t.Errorf("%s: %+v", text, fault)
		}
	}
}

func TestMistakesComeWithTheirCorrectedForm(t *testing.T) {
	for text, want := range map[string]string{
		`[Conformance]`:          `\[Conformance\]`,
		`[sig-apps].*[Slow]`:     `\[sig-apps\].*\[Slow\]`,
		`[sig-node]`:             `\[sig-node\]`,
		`[Feature:.+]|[Ss]erial`: `\[Feature:.+\]|[Ss]erial`,
		`“[Conformance]”`:        `\[Conformance\]`,
		`”\[Conformance\]”`:      `\[Conformance\]`,
		`‘Pods’`:                 `Pods`,
		`Slow|`:                  `Slow`,
		`|Slow||Serial`:          `Slow|Serial`,
		`(Slow|)`:                `(Slow)`,
		`*Pods*`:                 `.*Pods.*`,
		`Pods (v1`:               `Pods \(v1`,
		`(Slow)?`:                ``,
		`|`:                      ``,
		`^(?!Slow)`:              ``,
	} {
		if fault := Check(text); fault == nil || fault.Fixed != want {
			t.Errorf("%s: got %+v, want the form %s", text, fault, want)
		} else if want != "" && Check(want) != nil {
			t.Errorf("the corrected form %s is refused too", want)
		}
	}
}

func TestTheNamesRevealFurtherMistakes(t *testing.T) {
	suite := Suite{"My e2e suite", []string{"Pods start [DNS]", "Jobs end (soon)", "Nodes pass e2e checks"}}
	for text, want := range map[string]string{
		`[DNS]`:            `\[DNS\]`,
		`e2e`:              `^My e2e suite .*(?:e2e)`,
		`^Pods`:            `^My e2e suite Pods`,
		`"Pods"`:           `Pods`,
		`\\[DNS\\]`:        `\[DNS\]`,
		`end (soon)`:       `end \(soon\)`,
		`\[It\] Jobs end `: `Jobs end `,
	} {
		if fault := suite.Check(text); fault == nil || fault.Fixed != want {
			t.Errorf("%s: got %+v, want the form %s", text, fault, want)
		} else if suite.Check(want) != nil || suite.Count(want) != 1 {
			t.Errorf("the corrected form %s is refused, or matches %d names", want, suite.Count(want))
		}
	}
	for _, text := range []string{`.`, `s`, `^My e2e suite`, `absent`} {
		if fault := suite.Check(text); fault != nil {
			t.Errorf("%s: %+v", text, fault)
		}
	}
}
