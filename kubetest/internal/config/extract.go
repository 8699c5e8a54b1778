package config

import (
	"fmt"
	"os"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/release"
)

// ParseExtract reads a value of --extract. One that its variables leave empty must not pass for the default version.
func ParseExtract(value string, getenv func(string) string) (release.Extract, error) {
	expanded := os.Expand(value, getenv)
	if strings.TrimSpace(expanded) == "" && strings.Contains(value, "$") {
		return release.Extract{}, fmt.Errorf("--extract=%s is empty once its variables are filled in; set them, or drop the flag", value)
	}
	return release.ParseExtract(expanded)
}
