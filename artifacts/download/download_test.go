package download

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
)

// contentOf is what the servers here hold at a path.
func contentOf(path string) []byte {
	if file, ok := strings.CutSuffix(path, ".sha256"); ok {
		return fmt.Appendf(nil, "%x", sha256.Sum256(contentOf(file)))
	}
	data := make([]byte, 40<<10)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(path))).Read(data)
	return data
}

func answer(w http.ResponseWriter, r *http.Request, content []byte) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

// half sends the headers and half the body of the right answer.
func half(w http.ResponseWriter, r *http.Request) {
	whole := httptest.NewRecorder()
	answer(whole, r, contentOf(r.URL.Path))
	for name, values := range whole.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
	w.(http.Flusher).Flush()
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// fetch downloads /name, and checks that its directory then holds the right file or nothing.
func fetch(t *testing.T, client Client, server, name string) error {
	t.Helper()
	dir := t.TempDir()
	digest, err := client.File(t.Context(), server+"/"+name, filepath.Join(dir, name))
	left, _ := os.ReadDir(dir)
	data, _ := os.ReadFile(filepath.Join(dir, name))
	if err != nil && len(left) > 0 {
		t.Errorf("a failed download left %v", left)
	}
	if err == nil && (len(left) != 1 || !bytes.Equal(data, contentOf("/"+name)) || digest != string(contentOf("/"+name+".sha256"))) {
		t.Errorf("%s: wrong bytes or digest, or other files: %v", name, left)
	}
	return err
}

func TestAThirdOfRequestsFail(t *testing.T) {
	faults := []http.HandlerFunc{
		func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		func(w http.ResponseWriter, _ *http.Request) { // reset
			conn, _, _ := w.(http.Hijacker).Hijack()
			_ = conn.(*net.TCPConn).SetLinger(0)
			_ = conn.Close()
		},
		func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		func(w http.ResponseWriter, r *http.Request) { half(w, r); <-r.Context().Done() },
		half,
		func(w http.ResponseWriter, r *http.Request) { // short, with a length to match
			content := contentOf(r.URL.Path)
			_, _ = w.Write(content[:len(content)/2])
		},
		func(w http.ResponseWriter, r *http.Request) { // wrong, yet as plausible as the right one
			// A wrong checksum is not that of the wrong file: nobody could tell such a pair from the truth.
			answer(w, r, contentOf(fmt.Sprint("/other", len(r.URL.Path), r.URL.Path)))
		},
	}
	var mu sync.Mutex
	dice, met := map[string]*rand.Rand{}, make([]int, len(faults))
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		if dice[r.URL.Path] == nil {
			dice[r.URL.Path] = rand.New(rand.NewChaCha8(sha256.Sum256([]byte(r.URL.Path))))
		}
		n := dice[r.URL.Path].IntN(3 * len(faults))
		if n < len(faults) {
			met[n]++
		}
		mu.Unlock()
		if n < len(faults) {
			faults[n](w, r)
		} else {
			answer(w, r, contentOf(r.URL.Path))
		}
	})
	client := Client{backoff: time.Millisecond, stall: 500 * time.Millisecond}
	var group errgroup.Group
	group.SetLimit(25)
	for i := range 200 {
		group.Go(func() error { return fetch(t, client, server, fmt.Sprint("file", i)) })
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
	mu.Lock()
	defer mu.Unlock()
	if slices.Min(met) < 10 {
		t.Errorf("some fault was hardly met: %v", met)
	}
}

func TestResumesForAsLongAsItGains(t *testing.T) {
	const step = 4 << 10
	var requests atomic.Int64
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		content := contentOf(r.URL.Path)
		if r.URL.Path != "/f" {
			answer(w, r, content)
			return
		}
		from := int(requests.Add(1)-1) * step
		w.Header().Set("Content-Length", fmt.Sprint(len(content)-from))
		if from > 0 {
			if got := r.Header.Get("Range"); got != fmt.Sprintf("bytes=%d-", from) {
				t.Errorf("Range = %q after %d bytes", got, from)
			}
			w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, len(content)-1, len(content)))
			w.WriteHeader(http.StatusPartialContent)
		}
		_, _ = w.Write(content[from : from+step])
	})
	var done, total int64
	client := Client{attempts: 2, backoff: time.Millisecond, Progress: func(_ string, d, t int64) { done, total = d, t }}
	if err := fetch(t, client, server, "f"); err != nil || requests.Load() != 10 || done != 40<<10 || total != done {
		t.Errorf("%v after %d requests, at %d of %d", err, requests.Load(), done, total)
	}
}

func TestServerThatIgnoresRange(t *testing.T) {
	var broke atomic.Bool
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/f" && !broke.Swap(true) {
			half(w, r)
			return
		}
		_, _ = w.Write(contentOf(r.URL.Path))
	})
	if err := fetch(t, Client{attempts: 2, backoff: time.Millisecond}, server, "f"); err != nil {
		t.Error(err)
	}
}

func TestFailuresThatLast(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for _, c := range []struct {
		path     string
		handler  http.HandlerFunc
		want     string
		requests int64
	}{
		{"/f", status(404), "/f: not found", 1},
		{"/f.sha256", status(404), "/f.sha256: not found", 1},
		{"/f", status(403), "403 Forbidden", 1},
		{"/f", status(500), "gave up after 12 attempts: 500", 12},
		{"/f", func(w http.ResponseWriter, r *http.Request) { answer(w, r, []byte("wrong")) }, "checksum mismatch", 12},
		{"/f.sha256", func(w http.ResponseWriter, r *http.Request) { answer(w, r, []byte("<html>")) }, "not a SHA-256 checksum", 5},
		{"/f.sha256", func(w http.ResponseWriter, r *http.Request) { answer(w, r, make([]byte, 2<<20)) }, "limit of 1 MiB", 1},
		{"/f", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "5000000000") }, "limit of 4 GiB", 1},
	} {
		var requests atomic.Int64
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != c.path {
				answer(w, r, contentOf(r.URL.Path))
				return
			}
			requests.Add(1)
			c.handler(w, r)
		})
		err := fetch(t, Client{backoff: time.Microsecond}, strings.Replace(server, "//", "//user:hunter2@", 1), "f")
		if err == nil || !strings.Contains(err.Error(), c.want) ||
			strings.Contains(err.Error(), "hunter2") || requests.Load() != c.requests {
			t.Errorf("want %q after %d requests, got %v after %d", c.want, c.requests, err, requests.Load())
		}
	}
}

func TestChecksumAsSha256sumPrintsIt(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		content := contentOf(r.URL.Path)
		if r.URL.Path != "/f" {
			content = fmt.Appendf(nil, "\uFEFF%s  f\r\n", bytes.ToUpper(content))
		}
		answer(w, r, content)
	})
	if err := fetch(t, Client{attempts: 1}, server, "f"); err != nil {
		t.Error(err)
	}
}

func TestImpatientClientLeavesAnUnreachableServerAtOnce(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	for impatient, want := range map[bool]int{true: 0, false: 5} {
		var log strings.Builder
		client := Client{Impatient: impatient, backoff: time.Microsecond, Log: slog.New(slog.NewTextHandler(&log, nil))}
		err := fetch(t, client, server.URL, "f")
		if retries := strings.Count(log.String(), "retrying"); !errors.Is(err, errUnreachable) || retries != want {
			t.Errorf("impatient %v: %v after %d retries", impatient, err, retries)
		}
	}
}

// inMemory serves requests without a socket, so that time can be simulated.
type inMemory http.HandlerFunc

func (h inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}

func TestPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pauses []time.Duration
		last := time.Now()
		client := Client{Transport: inMemory(func(w http.ResponseWriter, _ *http.Request) {
			pauses, last = append(pauses, time.Since(last)), time.Now()
			if asked, ok := map[int]string{1: "30", 2: "86400"}[len(pauses)]; ok {
				w.Header().Set("Retry-After", asked)
			}
			w.WriteHeader(http.StatusTooManyRequests)
		})}
		if _, err := client.Text(t.Context(), "http://in.memory/marker", nil); err == nil || len(pauses) != 12 {
			t.Fatalf("%v after %v", err, pauses)
		}
		for i, pause := range pauses[1:] {
			step := min(100*time.Millisecond<<i, 5*time.Second)
			if pause -= map[int]time.Duration{0: 30 * time.Second, 1: 2 * time.Minute}[i]; pause < step/2 || pause > step {
				t.Errorf("pause %d is outside its step of %v: %v", i, step, pauses)
			}
		}
		if pauses[10] == pauses[11] {
			t.Errorf("no jitter: %v", pauses)
		}
	})
}

func TestCancelCutsABackoffShort(t *testing.T) {
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusOK} { // before and after the headers
		synctest.Test(t, func(t *testing.T) {
			stop := errors.New("stop")
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, stop)
			defer cancel()
			client := Client{backoff: time.Hour, Transport: inMemory(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(status)
			})}
			start := time.Now()
			_, err := client.File(ctx, "http://in.memory/f", t.TempDir()+"/f")
			if !errors.Is(err, stop) || time.Since(start) != time.Second {
				t.Errorf("%v after %v", err, time.Since(start))
			}
		})
	}
}
