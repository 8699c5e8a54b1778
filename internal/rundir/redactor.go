package rundir

import (
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/internal/rundir/internal/redact"
)

// Redactor hides secrets: the values that it was given, in their common
// encodings, and tokens and private keys by their shape. It is safe for concurrent use.
type Redactor struct {
	secrets *redact.Set

	mu      sync.Mutex
	sources []string // files that hold credentials on purpose
}

// NewRedactor knows the values of those variables (NAME=value) and arguments whose names mark them as secret.
func NewRedactor(env, args []string) *Redactor {
	r := &Redactor{secrets: redact.NewSet()}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		r.secrets.AddNamed(name, value)
	}
	r.secrets.AddArgs(args)
	return r
}

// Add hides secret from now on, unless it is too short or ordinary to be one. It may be a whole file.
func (r *Redactor) Add(secret string) { r.secrets.AddData(secret) }

// AddArgs hides the values of a command's flags and variables whose names mark them as secret.
func (r *Redactor) AddArgs(args []string) { r.secrets.AddArgs(args) }

// AddFrom hides the secrets of every command, variable and option in a job, a record or the like,
// so that a new setting needs no thought here.
func (r *Redactor) AddFrom(document any) { r.secrets.AddFrom(reflect.ValueOf(document)) }

// Keep shares what r knows, now and later, with every redactor that is given the same private directory,
// before or after this process. It stores hashes, from which a secret can be recognised but not read.
func (r *Redactor) Keep(dir string) error {
	if err := r.secrets.Keep(filepath.Join(dir, "secret-hashes.jsonl")); err != nil {
		return fmt.Errorf("note which secrets to hide: %w", err)
	}
	return nil
}

// AddNamed hides value if name, of a variable or an option, marks it as secret.
func (r *Redactor) AddNamed(name, value string) { r.secrets.AddNamed(name, value) }

// String returns s with its secrets hidden.
func (r *Redactor) String(s string) string { return r.secrets.String(s) }

// Writer hides the secrets in a stream, however it is cut into writes. Complete
// lines reach w at once; Close passes on the rest, and leaves w open.
func (r *Redactor) Writer(w io.Writer) io.WriteCloser { return r.secrets.Writer(w) }

type kubeconfigUser struct {
	Token        string `json:"token"`
	TokenFile    string `json:"tokenFile"`
	Password     string `json:"password"`
	KeyFile      string `json:"client-key"`
	Key          string `json:"client-key-data"`
	Certificate  string `json:"client-certificate-data"`
	AuthProvider struct {
		Config map[string]string `json:"config"`
	} `json:"auth-provider"`
	Exec struct {
		Args []string `json:"args"`
		Env  []struct{ Name, Value string }
	} `json:"exec"`
}

// AddKubeconfig hides the credentials of every user in a kubeconfig, and those in the files that it names.
func (r *Redactor) AddKubeconfig(path string) error {
	data, err := r.readSource(path)
	if err != nil {
		return fmt.Errorf("read the credentials to redact: %w", err)
	}
	var config struct {
		Users []struct{ User kubeconfigUser }
	}
	if yaml.Unmarshal(data, &config) != nil { // the parser's message may quote a credential
		return fmt.Errorf("read the credentials to redact: %s is not a kubeconfig", path)
	}
	for _, entry := range config.Users {
		r.addUser(entry.User, filepath.Dir(path))
	}
	return nil
}

func (r *Redactor) addUser(user kubeconfigUser, dir string) {
	for _, secret := range []string{user.Token, user.Password, user.Key, user.Certificate} {
		r.Add(secret)
	}
	if key, err := base64.StdEncoding.DecodeString(user.Key); err == nil {
		r.Add(string(key))
	}
	for _, file := range []string{user.TokenFile, user.KeyFile} {
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		// What we cannot read, a test cannot print.
		if data, err := r.readSource(file); err == nil {
			r.Add(string(data))
		}
	}
	for name, value := range user.AuthProvider.Config {
		r.secrets.AddNamed(name, value)
	}
	for _, variable := range user.Exec.Env {
		r.secrets.AddNamed(variable.Name, variable.Value)
	}
	r.secrets.AddArgs(user.Exec.Args)
}

func (r *Redactor) readSource(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.sources = append(r.sources, path)
	}
	return data, err
}

// isSource reports whether file is one that the secrets were read from, which must go on working.
func (r *Redactor) isSource(file fs.FileInfo) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.sources, func(path string) bool { return sameFile(path, file) })
}

func sameFile(path string, file fs.FileInfo) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(file, other)
}
