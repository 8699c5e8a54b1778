package controlplane

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// flags is a command line in which each word is --name or --name=value.
type flags []string

func splitFlag(word string) (name, value string) {
	name, value, _ = strings.Cut(strings.TrimLeft(word, "-"), "=")
	return strings.ReplaceAll(name, "_", "-"), value
}

// value returns the last value of a flag.
func (f flags) value(name string) (value string, set bool) {
	for _, word := range f {
		if n, v := splitFlag(word); n == name {
			value, set = v, true
		}
	}
	return value, set
}

func (f flags) has(names ...string) bool {
	return len(f.without(names...)) < len(f)
}

// list returns the items of a comma-separated flag, which may be repeated.
func (f flags) list(name string) (items []string) {
	for _, word := range f {
		if n, v := splitFlag(word); n == name && v != "" {
			items = append(items, strings.Split(v, ",")...)
		}
	}
	return items
}

func (f flags) without(names ...string) flags {
	return slices.DeleteFunc(slices.Clone(f), func(word string) bool {
		name, _ := splitFlag(word)
		return slices.Contains(names, name)
	})
}

// overriddenBy returns f and then theirs, without those of f that theirs sets too:
// a component would add up the values of a flag that holds a list.
func (f flags) overriddenBy(theirs flags) flags {
	for _, word := range theirs {
		name, _ := splitFlag(word)
		f = f.without(name)
	}
	return slices.Concat(f, theirs)
}

func (p *Plane) userFlags(component string) flags { return p.config.Flags[component] }

// CheckFlag refuses a flag that the control plane cannot honour, and says what to use.
func CheckFlag(component, word string) error {
	if !strings.HasPrefix(word, "-") {
		return fmt.Errorf("%q is not a flag; write each as --name=value, without spaces", word)
	}
	switch name, _ := splitFlag(word); {
	case component == APIServer && (name == "tls-cert-file" || name == "tls-private-key-file"):
		return fmt.Errorf("--%s would replace the certificate that the cluster's clients trust; "+
			"serve your own with --tls-sni-cert-key", name)
	case component != APIServer && (name == "kubeconfig" || name == "master"):
		return fmt.Errorf("--%s would lead %s to another cluster; leave it out, kubetest supplies this one's", name, component)
	}
	return nil
}

// joinedFiles maps the API server's flags that name credentials to our file. The
// user's file adds to ours, which the administrator and the components depend on.
func joinedFiles() map[string]string {
	return map[string]string{
		"token-auth-file": "tokens.csv", "client-ca-file": "ca.crt", "requestheader-client-ca-file": "front-proxy-ca.crt",
	}
}

// joinFiles returns the API server's flags for joinedFiles.
func (p *Plane) joinFiles() (joined flags, err error) {
	for flag, name := range joinedFiles() {
		if path, _ := p.userFlags(APIServer).value(flag); path != "" {
			theirs, err := os.ReadFile(path)
			if err != nil {
				return nil, fmt.Errorf("read the file of --%s: %w", flag, err)
			}
			ours, err := os.ReadFile(p.path("pki", name))
			if err != nil {
				return nil, err
			}
			name = "joined-" + name
			if err := os.WriteFile(p.path("pki", name), slices.Concat(theirs, []byte("\n"), ours), 0o600); err != nil {
				return nil, err
			}
		}
		joined = append(joined, "--"+flag+"=pki/"+name)
	}
	return joined, nil
}

// ownAuthorizers says that the user chose the authorizers, which may then not know kubeadm's identities.
func (p *Plane) ownAuthorizers() bool {
	theirs := p.userFlags(APIServer)
	modes := theirs.list("authorization-mode")
	return theirs.has("authorization-config") || len(modes) > 0 && (!slices.Contains(modes, "Node") || !slices.Contains(modes, "RBAC"))
}
