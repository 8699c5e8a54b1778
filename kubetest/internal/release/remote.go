package release

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/kubetest/kubetest/artifacts/download"
	"github.com/kubetest/kubetest/internal/bucket"
)

const (
	officialHost = "https://dl.k8s.io"
	bucketHost   = "https://storage.googleapis.com/"
)

// absolute puts the release host before an address that has no scheme.
func (f Fetcher) absolute(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return strings.TrimRight(cmp.Or(f.ReleaseURL, officialHost), "/") + "/" + address
}

// CheckReleaseURL checks a value of KUBETEST_RELEASE_URL; empty is the official host.
func CheckReleaseURL(value string) error {
	if err := checkHTTP(cmp.Or(value, officialHost)); err != nil {
		return usagef("KUBETEST_RELEASE_URL: %w", err)
	}
	return nil
}

func checkHTTP(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsAny(address, "?#") {
		return fmt.Errorf("%q is not of the form https://HOST/PATH", redacted(address))
	}
	return nil
}

func redacted(address string) string {
	if u, err := url.Parse(address); err == nil && u.User != nil {
		return u.Redacted()
	}
	return address
}

// address returns where we read r's files.
func (f Fetcher) address(r Release) string {
	return cmp.Or(r.Bucket, r.URL, f.absolute(exactly(r.Version).base+"/"+r.Version))
}

// client returns a downloader that can read what lies below address.
func (f Fetcher) client(address string) download.Client {
	client := download.Client{Log: f.Log, Progress: f.Progress}
	if strings.HasPrefix(address, "gs://") {
		client.Transport = storeTransport{f.Store}
	}
	return client
}

var errNoStore = errors.New("this binary was built without a store for gs:// addresses")

// storeTransport lets the downloader check and count what comes from a bucket.
type storeTransport struct{ store bucket.Store }

func (t storeTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: request}
	err := errNoStore
	if t.store != nil {
		at := bucket.URL{Bucket: request.URL.Host}.Join(request.URL.Path)
		response.Body, response.ContentLength, err = t.store.Open(request.Context(), at)
	}
	if err != nil {
		// The store has done its own retrying, so the status is one that ends ours.
		response = &http.Response{StatusCode: http.StatusFailedDependency, Status: err.Error(), Body: http.NoBody, Request: request}
		if errors.Is(err, fs.ErrNotExist) {
			response.StatusCode = http.StatusNotFound
		}
	}
	return response, nil
}
