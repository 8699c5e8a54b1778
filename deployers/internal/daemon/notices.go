package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/internal/atomicfile"
)

const (
	// progressLife is how long a line of progress is worth showing.
	progressLife = 5 * time.Second
	mostWarnings = 200
)

// Each notice is a file, which whoever shows it removes. So each is shown once, however many steps and runs watch.
func (d Daemon) noticeDir() string { return filepath.Join(d.Dir(), "notices") }

// Notices returns a log for the user, which WatchAloud shows: Info as progress, and Warn to stay. Attributes are
// dropped, and so is a warning that has been given before.
func (s *Self) Notices() *slog.Logger { return slog.New(noticeHandler{s}) }

type noticeHandler struct{ self *Self }

// isNews keeps the last of the warnings for saying that there are more.
func (s *Self) isNews(warning string) (text string, news bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.warned) > mostWarnings || slices.Contains(s.warned, warning) {
		return "", false
	}
	if s.warned = append(s.warned, warning); len(s.warned) > mostWarnings {
		return fmt.Sprintf("further notices are only in the cluster's log %s", filepath.Base(s.logPath())), true
	}
	return warning, true
}

func (noticeHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}
func (h noticeHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h noticeHandler) WithGroup(string) slog.Handler      { return h }

func (h noticeHandler) Handle(ctx context.Context, record slog.Record) error {
	h.self.Log.Log(ctx, record.Level, record.Message)
	name, text := "progress", record.Message // which replaces the one before
	if record.Level >= slog.LevelWarn {
		var news bool
		if text, news = h.self.isNews(text); !news {
			return nil
		}
		name = fmt.Sprintf("warning-%020d", record.Time.UnixNano())
	}
	if err := os.MkdirAll(h.self.noticeDir(), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(h.self.noticeDir(), name), []byte(text), 0o600)
}

// WatchAloud is Watch that also passes the daemon's notices on to a log.
func (d Daemon) WatchAloud(ctx context.Context, log *slog.Logger) error {
	defer d.ShowNotices(log)
	return d.watch(ctx, func() { d.ShowNotices(log) })
}

// ShowNotices passes on to a log those that nobody has shown yet.
func (d Daemon) ShowNotices(log *slog.Logger) {
	entries, _ := os.ReadDir(d.noticeDir())
	for _, entry := range entries {
		warning := strings.HasPrefix(entry.Name(), "warning-")
		info, err := entry.Info()
		if err != nil || !warning && entry.Name() != "progress" {
			continue
		}
		path := filepath.Join(d.noticeDir(), entry.Name())
		switch text, err := os.ReadFile(path); {
		case err != nil || os.Remove(path) != nil:
		case warning:
			log.Warn(string(text))
		case time.Since(info.ModTime()) < progressLife:
			log.Info(string(text))
		}
	}
}
