// Package googleauth finds Google credentials and puts them on requests.
package googleauth

import (
	"fmt"
	"net/http"
	"os"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Find reads a service account's key file or, without one, follows Google's default chain.
func Find(keyFile string) (*auth.Credentials, error) {
	options := &credentials.DetectOptions{
		Scopes: []string{"https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"},
		Client: &http.Client{},
	}
	if keyFile == "" {
		return credentials.DetectDefault(options)
	}
	var found *auth.Credentials
	key, err := os.ReadFile(keyFile)
	if err == nil {
		key, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), key)
	}
	if err == nil {
		found, err = credentials.NewCredentialsFromJSON(credentials.ServiceAccount, key, options)
	}
	if err != nil {
		return nil, fmt.Errorf("read the service account key %s: %w", keyFile, err)
	}
	return found, nil
}

// Authorize adds a valid access token to req, and returns the token.
func Authorize(req *http.Request, credentials *auth.Credentials) (string, error) {
	token, err := credentials.Token(req.Context())
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+token.Value)
	// A user's credentials bill the API's use to the project that they name.
	if quota, _ := credentials.QuotaProjectID(req.Context()); quota != "" {
		req.Header.Set("X-Goog-User-Project", quota)
	}
	return token.Value, nil
}
