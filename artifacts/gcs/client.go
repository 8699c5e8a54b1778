package gcs

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"cloud.google.com/go/auth"
	"google.golang.org/api/googleapi"

	"github.com/kubetest/kubetest/internal/bucket"
	"github.com/kubetest/kubetest/internal/googleauth"
)

// client makes the two calls of the storage JSON API that we need. Its zero value is anonymous.
type client struct {
	emulator    string
	credentials *auth.Credentials
}

// lazily makes one client for all callers. The search for credentials cannot be
// cancelled, so a caller that must leave does so without it.
func lazily() func(context.Context) (client, error) {
	var c client
	var err error
	made := make(chan struct{})
	start := sync.OnceFunc(func() {
		go func() {
			defer close(made)
			if c.emulator = os.Getenv("STORAGE_EMULATOR_HOST"); c.emulator == "" {
				c.credentials, err = googleauth.Find("")
			}
		}()
	})
	return func(ctx context.Context) (client, error) {
		start()
		select {
		case <-ctx.Done():
			return client{}, context.Cause(ctx)
		case <-made:
		}
		if err != nil {
			return client{}, fmt.Errorf("sign in to Google Cloud Storage (set GOOGLE_APPLICATION_CREDENTIALS, or run: gcloud auth application-default login): %w", err)
		}
		return c, nil
	}
}

func (c client) url(path string) string {
	switch {
	case c.emulator == "":
		return "https://storage.googleapis.com" + path
	case strings.Contains(c.emulator, "://"):
		return strings.TrimRight(c.emulator, "/") + path
	}
	return "http://" + c.emulator + path
}

func (c client) send(req *http.Request) (*http.Response, error) {
	if c.credentials != nil {
		if _, err := googleauth.Authorize(req, c.credentials); err != nil {
			return nil, err
		}
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	if err := googleapi.CheckResponse(resp); err != nil {
		return nil, errors.Join(err, resp.Body.Close())
	}
	return resp, nil
}

// metadata describes an object.
type metadata struct {
	Name         string            `json:"name"`
	ContentType  string            `json:"contentType,omitempty"`
	CacheControl string            `json:"cacheControl,omitempty"`
	Metadata     map[string]string `json:"metadata,omitempty"`
	CRC32C       string            `json:"crc32c"`
	Size         int64             `json:"size,string,omitempty"`
}

// upload streams an object in one request, and returns what the server stored.
func (c client) upload(ctx context.Context, bucket string, object metadata, content io.Reader, size int64) (stored metadata, err error) {
	description, err := json.Marshal(object)
	if err != nil {
		return stored, err
	}
	boundary := rand.Text()
	head := fmt.Sprintf("--%s\r\nContent-Type: application/json\r\n\r\n%s\r\n--%[1]s\r\nContent-Type: %[3]s\r\n\r\n",
		boundary, description, cmp.Or(object.ContentType, "application/octet-stream"))
	tail := "\r\n--" + boundary + "--\r\n"
	at := c.url("/upload/storage/v1/b/" + url.PathEscape(bucket) + "/o?uploadType=multipart&name=" + url.QueryEscape(object.Name))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, at, io.MultiReader(strings.NewReader(head), content, strings.NewReader(tail)))
	if err != nil {
		return stored, err
	}
	req.ContentLength = int64(len(head)+len(tail)) + size
	req.Header.Set("Content-Type", "multipart/related; boundary="+boundary)
	resp, err := c.send(req)
	if err != nil {
		return stored, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&stored)
	return stored, err
}

func (c client) download(ctx context.Context, at bucket.URL) (io.ReadCloser, int64, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url("/storage/v1/b/"+url.PathEscape(at.Bucket)+"/o/"+url.PathEscape(at.Path)+"?alt=media"), nil)
	if err != nil {
		return nil, 0, err
	}
	resp, err := c.send(req)
	if err != nil {
		return nil, 0, err
	}
	return verified(resp), resp.ContentLength, nil
}
