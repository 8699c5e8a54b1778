package certificates

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/tools/cache"
)

// The tests of package apply run the add-on on a cluster, where an API server trusts what it issues.

func parse(t *testing.T, text string) *object {
	t.Helper()
	o := &object{}
	if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}

func trySign(t *testing.T, fields string, signer *authority, old map[string][]byte) (map[string][]byte, error) {
	spec, err := specOf(parse(t, "spec: {secretName: s, issuerRef: {name: i}, "+fields+"}"))
	if err != nil {
		return nil, err
	}
	return spec.sign(signer, old)
}

func sign(t *testing.T, fields string, signer *authority, old map[string][]byte) (*authority, map[string][]byte) {
	t.Helper()
	data, err := trySign(t, fields, signer, old)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(data["tls.crt"], data["tls.key"])
	if err != nil {
		t.Fatal(err)
	}
	return &authority{pair, data[caKey]}, data
}

func TestAChainVerifiesAgainstItsRootAlone(t *testing.T) {
	root, _ := sign(t, "commonName: root, isCA: true", nil, nil)
	middle, _ := sign(t, "commonName: middle, isCA: true, privateKey: {algorithm: ECDSA, size: 384}", root, nil)
	const fields = "dnsNames: [a.svc], ipAddresses: ['::1'], usages: [client auth], privateKey: {algorithm: ECDSA, " +
		"encoding: PKCS8, rotationPolicy: Never}"
	leaf, data := sign(t, fields, middle, nil)
	options := x509.VerifyOptions{
		DNSName: "::1", Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(),
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	options.Roots.AppendCertsFromPEM(data[caKey])
	options.Intermediates.AppendCertsFromPEM(data["tls.crt"])
	if chains, err := leaf.pair.Leaf.Verify(options); err != nil || len(chains[0]) != 3 || len(leaf.pair.Certificate) != 2 {
		t.Errorf("%d certificates are sent, and give %v, %v", len(leaf.pair.Certificate), chains, err)
	}
	options.KeyUsages = nil
	if _, err := leaf.pair.Leaf.Verify(options); err == nil {
		t.Error("a client's certificate is good for a server")
	}
	_, again := sign(t, fields, middle, data)
	if !slices.Equal(again["tls.key"], data["tls.key"]) || !strings.Contains(string(data["tls.key"]), "BEGIN PRIVATE KEY") {
		t.Error("want the same PKCS8 key again")
	}
}

func TestABadSpecNamesItsFault(t *testing.T) {
	for fields, want := range map[string]string{
		"isCA: true":                               "needs a commonName",
		"commonName: a, duration: 1m":              "at least an hour",
		"commonName: a, renewBefore: 9000h":        "longer than renewBefore",
		"commonName: a, usages: [flying]":          `"flying"`,
		"commonName: a, privateKey: {size: 512}":   "2048",
		"ipAddresses: [localhost]":                 "not an IP address",
		"commonName: a, literalSubject: 'CN=else'": "literalSubject",

		"commonName: " + strings.Repeat("é", 33):                               "66 bytes",
		"commonName: a, renewBefore: 299s":                                     "at least 5m",
		"commonName: a, renewBefore: 0s":                                       "at least 5m",
		"commonName: a, duration: 1h, renewBeforePercentage: 5":                "comes to 3m",
		"commonName: a, renewBeforePercentage: 0":                              "from 1 to 99",
		"commonName: a, renewBefore: 1h, renewBeforePercentage: 50":            "only one of",
		"emailAddresses: ['A <a@example.com>']":                                "bare email",
		"commonName: a, revisionHistoryLimit: 0":                               "at least 1",
		"commonName: a, secretTemplate: {annotations: {cert-manager.io/a: b}}": "cert-manager.io/a",
	} {
		if _, err := trySign(t, fields, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want an error with %q, got %v", fields, want, err)
		}
	}
}

func TestASpecAtCertManagersLimitsIsSigned(t *testing.T) {
	sign(t, "privateKey: {algorithm: Ed25519}, duration: 1h, renewBefore: 5m, commonName: "+strings.Repeat("a", 64), nil, nil)
}

func TestEachAnnotationFindsItsCA(t *testing.T) {
	c := controller{informers: map[string]cache.SharedIndexInformer{}, apiServerCA: []byte("the cluster's")}
	data := "data: {ca.crt: " + base64.StdEncoding.EncodeToString([]byte("issued")) + "}"
	for kind, objects := range map[string][]string{
		certificateKind: {"{metadata: {namespace: ns, name: cert}, spec: {secretName: closed}}"},
		secretKind: {
			"{metadata: {namespace: ns, name: closed}, " + data + "}",
			"{metadata: {namespace: ns, name: open, annotations: {cert-manager.io/allow-direct-injection: 'true'}}, " + data + "}",
		},
	} {
		c.informers[kind] = cache.NewSharedIndexInformer(nil, &object{}, 0, nil)
		for _, text := range objects {
			if err := c.informers[kind].GetStore().Add(parse(t, text)); err != nil {
				t.Fatal(err)
			}
		}
	}
	for _, row := range [][3]string{
		{"inject-ca-from", "ns/cert", "issued"}, {"inject-ca-from", "other/cert", ""},
		{"inject-ca-from-secret", "ns/open", "issued"}, {"inject-ca-from-secret", "ns/closed", ""},
		{"inject-apiserver-ca", "true", "the cluster's"},
	} {
		if got := string(c.bundleFor(map[string]string{group + "/" + row[0]: row[1]})); got != row[2] {
			t.Errorf("%s: %s gave %q, want %q", row[0], row[1], got, row[2])
		}
	}
	for text, want := range map[string]string{
		"{kind: APIService, spec: {group: a}}":                                                           "[map[group:a]]",
		"{kind: CustomResourceDefinition, spec: {conversion: {strategy: None}}}":                         "[]",
		"{kind: MutatingWebhookConfiguration, webhooks: [{clientConfig: {url: a}}, {clientConfig: {}}]}": "[map[url:a] map[]]",
	} {
		if got := fmt.Sprint(bundleHolders(parse(t, text))); got != want {
			t.Errorf("%s has the holders %s, want %s", text, got, want)
		}
	}
}
