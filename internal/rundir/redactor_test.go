package rundir_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubetest/kubetest/internal/rundir"
)

const (
	mask   = "[REDACTED]"
	secret = `s3cr3t/"va lue"+<&>?`
)

func b64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

// pemKey returns something of the shape of a private key, and a line of its body.
func pemKey() (key, line string) {
	body := make([]byte, 200)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	var lines []string
	for chunk := range slices.Chunk([]byte(b64(string(body))), 64) {
		lines = append(lines, string(chunk))
	}
	const title = "EC PRIVATE KEY-----"
	return "-----BEGIN " + title + "\n" + strings.Join(lines, "\n") + "\n-----END " + title + "\n", lines[1]
}

func TestValuesWithSecretNamesAreHidden(t *testing.T) {
	const value = "hunter2-x9"
	for _, name := range []string{
		"GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "api_key", "clientSecret", "DB_PASS", "SSH_KEY_DATA", "MY_SECRET_VALUE",
		"CACHE_S3_SECRET_KEY", "CACHE_S3_ACCESS_KEY", "RCLONE_CONFIG_S3_SECRET_ACCESS_KEY", "PUBLIC_BUCKET_SECRET_KEY",
	} {
		if got := rundir.NewRedactor([]string{name + "=" + value}, nil).String("a " + value + " b"); got != "a "+mask+" b" {
			t.Errorf("variable %s: got %q", name, got)
		}
	}
	for _, args := range [][]string{
		{"--token=" + value},
		{"--up", "--admin-password", value},
		{"--option", "registry.password=" + value},
		{"--option=api-key=" + value},
		{"--test_args=--v=2 --token=" + value + " --other=1"},
		{"--test_args=--token=" + value + " --other=1"},
		{"--test_args", "--token " + value},
		{"--test_args=--token " + value},
		{"--test_args", "--password='" + value + "' --v=2"},
		{"--test-cmd-args=--token", "--test-cmd-args", value},
		{"--test-cmd-args", "TOKEN=" + value + " ./run"},
		{"--option", "proxy=http://me:" + value + "@proxy.test"},
	} {
		if got := rundir.NewRedactor(nil, args).String("a " + value + " b"); got != "a "+mask+" b" {
			t.Errorf("arguments %q: got %q", args, got)
		}
	}
}

func TestOrdinaryTextStaysIntact(t *testing.T) {
	dir := t.TempDir()
	r := rundir.NewRedactor([]string{
		"A_TOKEN=", "B_TOKEN=1", "USE_TOKEN=true", "C_SECRET=disabled", "TOKEN_TTL=forever", "SSH_KEY_FILE=/no/such/key",
		"KEYBOARD=dvorak-us",
		"GOOGLE_APPLICATION_CREDENTIALS=" + dir, "SSH_PUBLIC_KEY=public-part", "TOKENIZERS_PARALLELISM=threads", "PWD=/no/such/home",
		"MONKEY=banana-split",
		"BUILD_CACHE_KEY=linux-amd64", "TOPOLOGY_KEY=rack-name",
	}, []string{"--use-token", "--cluster=kt-abcdefgh", "--focus", "Secrets should work", "--skip=reads a secret quickly",
		"--label-filter=Feature:Token && something"})
	text := "1 true disabled forever /no/such/key dvorak-us public-part threads /no/such/home banana-split linux-amd64 rack-name " + dir + `
--cluster=kt-abcdefgh Secrets should work, reads a secret quickly && something
event worker.17a8b3c4d5e6f708 field config.serviceaccountid region ASIA and ASIAPACIFICREGIONNUMBERONE, Bearer token
-----BEGIN CERTIFICATE-----
MIIBszCCAVmgAwIBAgIUQ2VydGlmaWNhdGVzQXJlTm90U2VjcmV0QXRBbGwwCgYI
-----END CERTIFICATE-----
` + "\x00\xff\x1b[31m\r\n"
	if got := r.String(text); got != text {
		t.Errorf("got  %q\nwant %q", got, text)
	}
}

func TestEncodedSecretsAreHidden(t *testing.T) {
	r := rundir.NewRedactor([]string{"TOKEN=" + secret}, nil)
	inJSON, _ := json.Marshal(secret)
	for _, encoded := range []string{
		b64(secret), b64(secret + "\n"), base64.RawURLEncoding.EncodeToString([]byte(secret)), hex.EncodeToString([]byte(secret)),
		url.QueryEscape(secret), url.PathEscape(secret), string(inJSON[1 : len(inJSON)-1]), `s3cr3t/\"va lue\"+<&>?`,
		"s3cr3t/&#34;va lue&#34;+&lt;&amp;&gt;?",
	} {
		if got := r.String("<" + encoded + ">"); got != "<"+mask+">" {
			t.Errorf("%s became %s", encoded, got)
		}
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		// Beside the mask stand the user's name and at most a character that each neighbour shares.
		if got := r.String(b64(user + secret + "!")); !strings.Contains(got, mask) || len(got) > len(mask)+10 {
			t.Errorf("after %q in base64: %s", user, got)
		}
	}
}

func TestTokensAreHiddenByShape(t *testing.T) {
	r := rundir.NewRedactor(nil, nil)
	filler := strings.Repeat("aB3", 13)
	for _, token := range []string{"9a08jv.c0izixklcxtmnze7", "AKIA" + strings.Repeat("A2", 8), "ya29." + filler, "ghp_" + filler,
		"eyJhbGciOi" + filler + "." + filler + "." + filler} {
		if got := r.String(`join "` + token + `" now`); got != `join "`+mask+`" now` {
			t.Errorf("%s became %s", token, got)
		}
	}
	key, _ := pemKey()
	want := "-----BEGIN EC PRIVATE KEY-----\n" + strings.Repeat(mask+"\n", 5) + "-----END EC PRIVATE KEY-----\n"
	for _, lineEnd := range []string{"\n", "\r\n", `\n`, "\n    "} {
		if got := r.String(strings.ReplaceAll(key, "\n", lineEnd)); got != strings.ReplaceAll(want, "\n", lineEnd) {
			t.Errorf("a key with the line end %q became %q", lineEnd, got)
		}
	}
	if got := r.String(key[:96] + "the key was cut short\n"); !strings.HasSuffix(got, mask+"\nthe key was cut short\n") {
		t.Errorf("a key without its end became %q", got)
	}
}

func TestKubeconfigCredentialsAreHidden(t *testing.T) {
	key, keyLine := pemKey()
	dir := t.TempDir()
	write(t, dir, "token", "token-in-a-file\n")
	write(t, dir, "config", fmt.Sprintf(`users:
- name: kubetest-admin
  user: {token: plain-token, password: plain-password, tokenFile: token, client-key-data: %s}
- name: other
  user:
    exec: {command: login, env: [{name: API_TOKEN, value: exec-token}, {name: REGION, value: us-east-1}]}
    auth-provider: {config: {refresh-token: refresh-me}}
`, b64(key)))
	r := rundir.NewRedactor(nil, nil)
	must(t, r.AddKubeconfig(filepath.Join(dir, "config")))
	got := r.String("kubetest-admin us-east-1 plain-token plain-password token-in-a-file exec-token refresh-me " + b64(key) + " " + keyLine)
	if want := "kubetest-admin us-east-1" + strings.Repeat(" "+mask, 7); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	write(t, dir, "broken", "users: [{user: {token: [plain-secret")
	if err := r.AddKubeconfig(filepath.Join(dir, "broken")); err == nil || strings.Contains(err.Error(), "plain-secret") {
		t.Errorf("a broken kubeconfig gave %v", err)
	}
}

func TestChunkingChangesNothing(t *testing.T) {
	key, keyLine := pemKey()
	r := rundir.NewRedactor([]string{"TOKEN=" + secret, "A_KEY=overlap-1234", "B_KEY=1234-overlap"}, nil)
	pieces := []string{secret, secret[:9], b64(secret), key, key[:96], "overlap-1234-overlap", "9a08jv.c0izixklcxtmnze7", "token ",
		"abcdef.ghijklmnopqrstuv", "ya29.", keyLine, "\n", "\r\n", " ", "x"}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		var got bytes.Buffer
		w := r.Writer(&got)
		for rest := text; rest != ""; {
			n := min(len(rest), rapid.IntRange(1, 100).Draw(t, "chunk"))
			io.WriteString(w, rest[:n]) //nolint:errcheck // Close returns it too
			rest = rest[n:]
		}
		if err := w.Close(); err != nil || got.String() != r.String(text) || strings.Contains(got.String(), secret) {
			t.Fatalf("got %q, %v\nwant %q", got.String(), err, r.String(text))
		}
	})
}

func TestAnEndlessLineIsRedactedAndNotHeld(t *testing.T) {
	r := rundir.NewRedactor([]string{"TOKEN=" + secret}, nil)
	var got bytes.Buffer
	w := r.Writer(&got)
	const repeats = 100_000
	for chunk := range slices.Chunk([]byte(strings.Repeat(secret+" 9a08jv.c0izixklcxtmnze7 ", repeats)), 4099) {
		_, err := w.Write(chunk)
		must(t, err)
	}
	want := strings.Repeat(mask+" ", 2*repeats)
	if held := len(want) - got.Len(); held > 300<<10 {
		t.Errorf("%d bytes are held back", held)
	}
	if must(t, w.Close()); got.String() != want {
		t.Errorf("got %d bytes that differ from the %d wanted", got.Len(), len(want))
	}
}

func TestACompleteLineIsPassedOnAtOnce(t *testing.T) {
	key, _ := pemKey()
	var got bytes.Buffer
	_, err := io.WriteString(rundir.NewRedactor([]string{"SSH_KEY=" + key}, nil).Writer(&got), "READY\n"+key[:31]+"more")
	if want := "READY\n" + key[:31]; err != nil || got.String() != want {
		t.Errorf("got %q, %v, want %q", got.String(), err, want)
	}
}

func TestSecretsCanBeAddedWhileOthersWrite(t *testing.T) {
	r := rundir.NewRedactor(nil, nil)
	var got bytes.Buffer
	w := r.Writer(&got)
	var wg sync.WaitGroup
	for i := range 50 {
		wg.Go(func() {
			r.Add(fmt.Sprintf("late-%03d", i))
			fmt.Fprintf(w, "late-%03d\n", i)
		})
	}
	if wg.Wait(); got.String() != strings.Repeat(mask+"\n", 50) {
		t.Errorf("got %q", got.String())
	}
}

func BenchmarkRedactor(b *testing.B) {
	key, _ := pemKey()
	r := rundir.NewRedactor([]string{"TOKEN=" + secret, "SSH_KEY=" + key, "DATA_KEY=" + b64(key)}, nil)
	chunk := bytes.Repeat([]byte(`I0102 15:04:05.123456   4242 controller.go:117] "Synced a pod" `+
		`pod="kube-system/coredns-5d78c9869d-x2x7k" ip="10.244.1.17"`+"\n"), 256)
	w := r.Writer(io.Discard)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		_, _ = w.Write(chunk)
	}
}
