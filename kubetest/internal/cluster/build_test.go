package cluster

import "testing"

func TestUpstreamsSuiteFollowsTheServerLessItsVendor(t *testing.T) {
	for server, want := range map[string]string{
		"v1.33.4":                     "v1.33.4",
		"v1.33.4-gke.1200":            "v1.33.4",
		"v1.33.4+k3s1":                "v1.33.4",
		"v1.33.4-eks-a1b2c3":          "v1.33.4",
		"v1.35.0-alpha.1.123+abcdef0": "v1.35.0-alpha.1.123+abcdef0",
		"":                            "",
	} {
		if got := OfficialVersion(server); got != want {
			t.Errorf("OfficialVersion(%q) = %q, want %q", server, got, want)
		}
	}
}
