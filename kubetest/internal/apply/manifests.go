package apply

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/download"
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/signals/proc"
)

const maxManifestMiB = 64

// Check refuses a path that is not there. Relative paths start at dir.
func Check(dir, path string) error {
	if path == "" {
		return events.Classify(events.Usage, errors.New("apply needs a file, a directory, a kustomization or a URL"))
	}
	if isURL(path) {
		return nil
	}
	if _, err := os.Stat(resolve(dir, path)); err != nil {
		return events.Classify(events.Usage, fmt.Errorf("apply %s: %w", path, err))
	}
	return nil
}

// NeedsKubectl says whether path holds a kustomization, or may by the time that it is applied.
func NeedsKubectl(dir, path string) bool {
	if isURL(path) {
		return isRepository(path)
	}
	sources, err := sourcesIn(resolve(dir, path))
	return err != nil || slices.ContainsFunc(sources, isKustomization)
}

func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func isURL(path string) bool {
	return strings.Contains(path, "://") || strings.HasPrefix(path, "git@")
}

// isRepository recognises kustomize's addresses, such as https://HOST/ORG/REPO//config/default?ref=v1.
func isRepository(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return true
	}
	return !isManifest(u.Path) && (u.Query().Has("ref") || strings.Contains(u.Path, "//") || strings.Contains(u.Path+"/", ".git/"))
}

func redacted(path string) string {
	if u, err := url.Parse(path); err == nil && u.User != nil {
		return u.Redacted()
	}
	return path
}

func isManifest(file string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file)))
}

func kustomizationFiles() []string {
	return []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}
}

func isKustomization(dir string) bool {
	return slices.ContainsFunc(kustomizationFiles(), func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

// sourcesIn lists the manifest files and kustomizations at and below path, without hidden ones.
func sourcesIn(path string) (sources []string, err error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if slices.Contains(kustomizationFiles(), filepath.Base(path)) {
		return []string{filepath.Dir(path)}, nil
	} else if !info.IsDir() {
		return []string{path}, nil
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		file, hidden := filepath.Join(path, name), name != "." && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden:
		case isKustomization(file):
			if sources = append(sources, file); entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && isManifest(file):
			sources = append(sources, file)
		}
		return nil
	})
	return sources, err
}

func (c Cluster) readManifests(ctx context.Context, path string) (objects []*object, err error) {
	sources := []string{path}
	if !isURL(path) {
		if sources, err = sourcesIn(resolve(c.Dir, path)); err != nil {
			return nil, err
		}
	}
	for _, source := range sources {
		data, err := c.readSource(ctx, source)
		if err != nil {
			return nil, err
		}
		found, err := decode(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", redacted(source), err)
		}
		objects = append(objects, found...)
	}
	if len(objects) == 0 {
		return nil, errors.New("it holds no objects; manifests end in .yaml, .yml or .json")
	}
	return objects, nil
}

func (c Cluster) readSource(ctx context.Context, source string) ([]byte, error) {
	switch {
	case isURL(source) && !isRepository(source):
		text, err := download.Client{Log: c.Log, MaxText: maxManifestMiB}.Text(ctx, source, func(string) error { return nil })
		if err != nil && !errors.Is(err, download.ErrNotFound) {
			err = events.Classify(events.Infrastructure, err)
		}
		return []byte(text), err
	case isURL(source), isKustomization(source):
		if !isURL(source) && !filepath.IsAbs(source) {
			source = "./" + source // never a flag or a repository
		}
		var built bytes.Buffer
		err := proc.Run(ctx, proc.Command{
			Path: c.Kubectl, Name: "kubectl kustomize", Args: []string{"kustomize", source}, Env: c.Env, Stdout: &built, Output: c.Output,
		})
		return built.Bytes(), err
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxManifestMiB<<20+1))
	if len(data) > maxManifestMiB<<20 {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", source, maxManifestMiB)
	}
	return data, err
}
