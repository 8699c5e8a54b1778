package bash

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/environ"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

// passing matches the variables that belong to a login and say nothing about a
// cluster. They are never saved: each call brings its own.
var passing = regexp.MustCompile(`^(KUBETEST_\w*|SSH_\w*|XDG_\w*|TMPDIR|TERM|PWD|(?i:\w*_proxy)|` +
	`(?i:\w*(TOKEN|SECRET|PASSW(OR)?D|PASSPHRASE|(ACCESS|API|PRIVATE)_?KEY)\w*))=`)

const sessionSchema = 1

// session is the state of one cluster's scripts. Any variable may decide what they
// delete, so every call gets the environment of the first, wherever it comes from.
type session struct {
	deployer deployer
	ref      deployers.Ref

	Schema    int      `json:"schema"`
	Inherited []string `json:"inherited"`
	Variables []string `json:"variables"`
	// Begun says that the cluster is this Ref's, and no predecessor.
	Begun   bool      `json:"begun,omitempty"`
	Removed time.Time `json:"removed,omitzero"`
	// Baseline is the first list of resources.
	Baseline *string `json:"baseline,omitempty"`
}

// session returns the saved session, or prepares and saves one. It is never nil.
func (d deployer) session(ctx context.Context, ref deployers.Ref, want deployers.Spec) (*session, error) {
	s := &session{deployer: d, ref: ref}
	data, err := os.ReadFile(s.file())
	if errors.Is(err, fs.ErrNotExist) {
		s = d.newSession(ref, want)
		if err := s.prepareGCP(ctx); err != nil {
			return s, err
		}
		return s, s.save()
	}
	if err == nil {
		err = json.Unmarshal(data, s)
	}
	if err == nil && s.Schema != sessionSchema {
		err = errors.New("another version of kubetest wrote it; use that one")
	}
	if err != nil {
		return s, fmt.Errorf("read the scripts' variables from %s: %w", s.file(), err)
	}
	return s, nil
}

func (d deployer) newSession(ref deployers.Ref, want deployers.Spec) *session {
	inherited := slices.DeleteFunc(slices.Clone(d.Host.Env), passing.MatchString)
	return &session{deployer: d, ref: ref, Schema: sessionSchema, Inherited: inherited, Variables: d.variables(ref, want)}
}

func (s *session) file() string { return filepath.Join(s.ref.StateDir, "scripts.json") }

func (s *session) save() error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return atomicfile.WriteDurable(s.file(), data, 0o600)
}

func (s *session) environment() []string {
	own := slices.DeleteFunc(slices.Clone(s.deployer.Host.Env), func(entry string) bool { return !passing.MatchString(entry) })
	return slices.Concat(s.Inherited, own, s.Variables, kube.ClientEnv(s.ref.Kubeconfig()))
}

func (s *session) getenv(name string) string {
	return environ.Get(s.environment(), name)
}

func (s *session) hosted(command proc.Command) proc.Command {
	command.Env, command.Output = slices.Concat(s.environment(), command.Env), s.deployer.Host.Output
	if command.Leftovers == proc.KillTagged {
		command.Leftovers = proc.KillAll
	}
	return command
}
