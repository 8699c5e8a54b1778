package aws

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

const (
	// bootKeyTag holds the key to a replica's user data until the replica has joined.
	bootKeyTag = "kubetest-boot-key"
	// bootKeyTime is the longest that EC2 honours a signed URL.
	bootKeyTime = 15 * time.Minute
)

// expiryUnit powers an instance off, and so terminates it, at a time in seconds since 1970.
const expiryUnit = `cat >/etc/systemd/system/kubetest-expiry.service <<'UNIT'
[Service]
ExecStart=/bin/bash -c 'until ((EPOCHSECONDS >= %d)); do sleep 10; done; systemctl poweroff'
[Install]
WantedBy=multi-user.target
UNIT
systemctl enable --now --no-block kubetest-expiry.service
`

// unseal fetches the key from a signed URL, whose answer lacks it until EC2's tags have caught up.
const unseal = `set -Eeuo pipefail
[[ ! -e /etc/kubetest ]] || exit 0
trap 'echo "%sunseal the startup script"' ERR
for _ in $(seq 60); do
  key=$(curl -fsS --max-time 20 %s | grep -oE '[0-9a-f]{64}') && break
  sleep 2
done
script=$(base64 -d <<'SEALED' | openssl enc -d -aes-256-ctr -K "$key" -iv 00000000000000000000000000000000 | gzip -d
%s
SEALED
)
exec bash <(printf '%%s\n' "$script")
`

// userData returns what an instance runs at its first boot, and the tags that it needs for that.
//
// User data can be read for as long as its instance exists, and changed only while
// that is stopped. So a replica's script, which holds the cluster's keys, is
// encrypted with a key that is in a tag, and EraseScript deletes the tag.
func (a *account) userData(ctx context.Context, m kubeadm.Machine, script string) (string, []types.Tag, error) {
	head := "#!/bin/bash\n"
	if !a.ref.Expires.IsZero() {
		head += fmt.Sprintf(expiryUnit, a.ref.Expires.Unix())
	}
	if !m.IsReplica() {
		return head + script, nil, nil
	}
	keyURL, err := a.keyURL(ctx, m)
	if err != nil {
		return "", nil, err
	}
	key, sealed, err := seal(script)
	a.redact(key)
	tags := []types.Tag{{Key: new(bootKeyTag), Value: new(a.keyPrefix(m) + key)}}
	return head + fmt.Sprintf(unseal, kubeadm.FailureMarker, shellescape.Quote(keyURL), sealed), tags, err
}

// keyURL returns a signed URL that reads a replica's key. EC2's client has no presigner for this call.
func (a *account) keyURL(ctx context.Context, m kubeadm.Machine) (string, error) {
	options := a.ec2.Options()
	endpoint, err := options.EndpointResolverV2.ResolveEndpoint(ctx,
		ec2.EndpointParameters{Region: &a.region, Endpoint: options.BaseEndpoint})
	if err != nil {
		return "", err
	}
	credentials, err := options.Credentials.Retrieve(ctx)
	if err != nil {
		return "", fmt.Errorf("get credentials: %w", err)
	}
	query := url.Values{
		"Action": {"DescribeTags"}, "Version": {ec2.ServiceAPIVersion}, "X-Amz-Expires": {strconv.Itoa(int(bootKeyTime.Seconds()))},
		"Filter.1.Name": {"key"}, "Filter.1.Value.1": {bootKeyTag}, "Filter.2.Name": {"value"}, "Filter.2.Value.1": {a.keyPrefix(m) + "*"},
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(endpoint.URI.String(), "/")+"/?"+query.Encode(), nil)
	if err != nil {
		return "", err
	}
	noBody := sha256.Sum256(nil)
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, credentials, req, hex.EncodeToString(noBody[:]), "ec2", a.region, time.Now())
	return signed, err
}

// keyPrefix starts the tag's value. The URL finds the tag by it, as the instance has no ID yet.
func (a *account) keyPrefix(m kubeadm.Machine) string { return m.Name + "@" + m.Zone + ":" }

// seal returns a new key in hex, and the script packed and encrypted with it, in base64.
func seal(script string) (key, sealed string, err error) {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // it never fails
	block, err := aes.NewCipher(secret)
	if err != nil {
		return "", "", err
	}
	var out bytes.Buffer
	// A key is used once, so the counter may start at zero.
	packer := gzip.NewWriter(cipher.StreamWriter{S: cipher.NewCTR(block, make([]byte, aes.BlockSize)), W: &out})
	_, err = io.WriteString(packer, script)
	err = errors.Join(err, packer.Close())
	return hex.EncodeToString(secret), base64.StdEncoding.EncodeToString(out.Bytes()), err
}

func (a *account) EraseScript(ctx context.Context, m kubeadm.Machine) error {
	return apply(ctx, a, a.ec2.DeleteTags, &ec2.DeleteTagsInput{Resources: []string{m.ID}, Tags: []types.Tag{{Key: new(bootKeyTag)}}})
}
