package apply

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"
)

func TestOnlyARegistryThatDoesNotAnswerIsBlamed(t *testing.T) {
	for message, want := range map[string]bool{
		`failed to resolve reference "r.example/a:1": failed to do request: dial tcp 192.0.2.1:443: i/o timeout`: true,
		"unexpected status from HEAD request: 503 Service Unavailable":                                           true,
		"429 Too Many Requests":                                  true,
		`failed to resolve reference "r.example/a:1": not found`: false,
		"pull access denied, repository does not exist":          false,
		"no match for platform in manifest":                      false,
	} {
		if isRegistryFailure(message) != want {
			t.Errorf("%s: want %t", message, want)
		}
	}
}

func TestCrashesCountOnlyOnceOthersHaveStarted(t *testing.T) {
	app, db := &item{stage: workloads}, &item{stage: workloads}
	r := rollout{items: []*item{app, db}}
	for _, round := range []struct {
		exits           int32
		starting, fatal bool
	}{{2, false, false}, {3, true, false}, {4, true, false}, {5, false, false}, {6, false, true}} {
		app.problem, db.problem = &problem{kind: suspect, exits: round.exits}, nil
		if round.starting {
			db.problem = &problem{}
		}
		if r.judgeCrashes(); app.has(final) != round.fatal {
			t.Errorf("%+v gave the opposite", round)
		}
	}
}

func TestKubeProxysTimesAreReadInBothForms(t *testing.T) {
	want := time.Date(2025, 1, 2, 3, 4, 5, 6, time.UTC)
	for _, text := range []string{`"2025-01-02T03:04:05.000000006Z"`, `"2025-01-02 03:04:05.000000006 +0000 UTC m=+12.5"`} {
		var got proxyTime
		if err := json.Unmarshal([]byte(text), &got); err != nil || !time.Time(got).Equal(want) {
			t.Errorf("%s gave %v, %v", text, time.Time(got), err)
		}
	}
}

func TestOneWritingOfTheRulesProvesNothing(t *testing.T) {
	// Each look has the tenths of a second at which the proxy last wrote, and at which it was asked. Only the last is enough.
	for _, looks := range [][][2]int64{
		{{5, 10}, {11, 12}, {11, 20}, {21, 22}},
		{{5, 10}, {11, 12}, {11, 30}, {11, 31}},
		{{5, 10}, {5, 29}, {5, 30}},
	} {
		var progress proxyProgress
		for i, look := range looks {
			if got := progress.hasEndpoints(time.UnixMilli(100*look[0]), time.UnixMilli(100*look[1])); got != (i == len(looks)-1) {
				t.Errorf("%v: look %d gave %t", looks, i, got)
			}
		}
	}
}

func TestAProxyThatOnlySaysItIsHealthyHasNotCaughtUp(t *testing.T) {
	for _, status := range []string{``, `, "status": {"IPv4": {"lastUpdated": "2026-01-01T00:00:00Z"}}`} {
		all := routes{}
		for i, seconds := range []string{"10.0", "10.1", "10.2", "11.9", "12.0"} {
			var health proxyHealth
			answer := fmt.Sprintf(`{"lastUpdated": "%s1Z", "currentTime": "%[1]sZ"%s}`, "2026-01-01T00:00:"+seconds, status)
			if err := json.Unmarshal([]byte(answer), &health); err != nil {
				t.Fatal(err)
			}
			if got := all.caughtUp("proxy", health); got != (i == 4) {
				t.Errorf("after %s, caught up is %t", answer, got)
			}
		}
	}
}
