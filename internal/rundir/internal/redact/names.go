package redact

import (
	"encoding/base64"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	word        = regexp.MustCompile(`[A-Z]+[a-z0-9]*|[a-z0-9]+`)
	urlPassword = regexp.MustCompile(`://[^/:@\s]*:([^/\s]+)@`)
	// inlineSecret finds the password in root:PASSWORD@tcp(db)/x, and the
	// secret parts of a connection string, of a URL's query and of a registry's login.
	inlineSecret = regexp.MustCompile(`(?i)^[\w.-]*:(\S+)@(?:tcp|unix)?[(/]` +
		`|(?:^|[;&?\s])(?:\w*(?:password|secret|token|accountkey|accesskey|api_?key)|pwd|sig)=([^;&\s]+)` +
		`|"(?:auth|\w*(?:password|secret|token))"\s*:\s*"([^"]+)"`)
	// urlCredential is the lone user of https://TOKEN@host.
	urlCredential = regexp.MustCompile(`://([^/:@\s]{16,})@`)
	// argument is a word of a command line that was given as one string.
	argument = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
)

// secretName reports whether a variable, flag or option is named as one that holds a secret.
func secretName(name string) bool {
	words := word.FindAllString(name, -1)
	if len(words) == 0 {
		return false
	}
	for i := range words {
		words[i] = strings.ToUpper(words[i])
	}
	if n := len(words); n > 1 && slices.Contains([]string{"B64", "BASE64", "DATA", "CONTENT", "CONTENTS"}, words[n-1]) {
		whole := strings.Join(words[:n-1], "_")
		return strings.Contains(whole, "KUBECONFIG") || strings.Contains(whole, "KUBE_CONFIG") || secretName(whole)
	}
	if whole := strings.Join(words, ""); strings.HasSuffix(whole, "AUTHCONFIG") || strings.HasSuffix(whole, "DOCKERCONFIGJSON") {
		return true
	}
	switch words[len(words)-1] {
	case "COOKIE", "AUTHORIZATION", "CREDS", "SAS":
		return true
	case "FILE", "FILES", "PATH", "DIR", "URL", "URI", "ENDPOINT", "NAME", "NAMESPACE", "TYPE", "MODE", "TTL", "TIMEOUT", "STORE",
		"HELPER", "USER", "USERNAME":
		return false
	case "PASS", "PAT", "PWD", "AUTH":
		if len(words) > 1 {
			return true
		}
	}
	return namesSecretKey(words) || slices.ContainsFunc(words, func(w string) bool {
		return slices.ContainsFunc([]string{"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS",
			"APIKEY"},
			func(mark string) bool { return strings.HasSuffix(w, mark) })
	})
}

// namesSecretKey tells API_KEY and CACHE_ACCESS_KEY from a public key, and from CACHE_KEY and other keys of a map.
func namesSecretKey(words []string) bool {
	at := slices.Index(words, "KEY")
	return at > 0 && !slices.Contains(words, "PUBLIC") && !slices.Contains(words, "PUB") &&
		!slices.Contains([]string{"LABEL", "TOPOLOGY", "TAINT", "CACHE", "CONFIG"}, words[at-1])
}

// AddNamed adds value if name marks it as a secret and it is not the path of
// one, and in any case the passwords and keys that it has inside.
func (s *Set) AddNamed(name, value string) {
	s.addParts(value)
	if address, err := url.Parse(value); err == nil && address.Host != "" && strings.Contains(strings.ToUpper(name), "WEBHOOK") &&
		looksRandom(address.Path) {
		s.Add(path.Base(address.Path)) // who knows the address may post to it
	}
	if !secretName(name) {
		return
	}
	if strings.Contains(value, "/") {
		if _, err := os.Stat(value); err == nil {
			return
		}
	}
	if len(value) > 2 && value[0] == value[len(value)-1] && (value[0] == '"' || value[0] == '\'') {
		value = value[1 : len(value)-1]
	}
	s.Add(value)
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
		s.addParts(string(decoded))
		for _, match := range encodedCredential.FindAllSubmatch(decoded, -1) {
			s.Add(string(match[1]))
		}
	}
}

// encodedCredential finds the credentials of a kubeconfig that a variable holds in base64.
var encodedCredential = regexp.MustCompile(`(?:token|password|client-key-data): *"?([^\s"]+)`)

func (s *Set) addParts(value string) {
	for _, pattern := range []*regexp.Regexp{urlPassword, urlCredential, inlineSecret} {
		for _, match := range pattern.FindAllStringSubmatch(value, -1) {
			secret := strings.Join(match[1:], "")
			s.Add(secret)
			// A registry's auth is USER:PASSWORD in base64.
			if login, err := base64.StdEncoding.DecodeString(secret); err == nil && utf8.Valid(login) {
				_, password, _ := strings.Cut(string(login), ":")
				s.Add(password)
			}
		}
	}
}

// AddArgs adds the secrets of a command line: --name=value, --name value and
// name=value, also where they are the value of another flag.
func (s *Set) AddArgs(args []string) {
	flag := "" // the flag that the next argument may be the value of
	for _, arg := range args {
		if arg == "--test-cmd-args" {
			continue
		}
		arg = strings.TrimPrefix(arg, "--test-cmd-args=")
		isFlag := strings.HasPrefix(arg, "-")
		if isFlag {
			flag = ""
		}
		s.AddNamed(flag, arg)
		if flag = ""; isFlag && !strings.ContainsAny(arg, "= ") {
			flag = arg
		}
		rest := arg
		for range 3 { // as deep as --option=env=NAME=value
			name, value, ok := strings.Cut(rest, "=")
			if !ok || strings.ContainsAny(name, " \t\n") {
				break
			}
			// In a string of several arguments, the value ends with the first.
			if words := argument.FindAllString(value, 2); len(words) < 2 || !strings.HasPrefix(words[1], "--") {
				s.AddNamed(name, value)
			}
			rest = value
		}
		if words := argument.FindAllString(arg, -1); len(words) > 1 {
			if _, inner, ok := strings.Cut(words[0], "=-"); ok {
				words[0] = "-" + inner
			}
			s.AddArgs(words)
		}
	}
}
