package kubeadm

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/internal/kube"
)

// tokenLife bounds a join token that we did not live to revoke.
const tokenLife = 20 * time.Minute

// joinToken admits the machines of one change to the cluster.
type joinToken struct{ id, secret string }

func (c *cluster) newToken() joinToken {
	random := strings.ToLower(rand.Text())
	token := joinToken{id: random[:6], secret: random[6:22]}
	c.host.Redact(token.secret)
	return token
}

func (t joinToken) String() string { return t.id + "." + t.secret }

func (t joinToken) secretName() string { return "bootstrap-token-" + t.id }

// grant makes a running cluster accept a new token.
func (c *cluster) grant(ctx context.Context) (joinToken, error) {
	token := c.newToken()
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: token.secretName()},
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"token-id": token.id, "token-secret": token.secret,
			"expiration":                     time.Now().Add(tokenLife).UTC().Format(time.RFC3339),
			"usage-bootstrap-authentication": "true", "usage-bootstrap-signing": "true",
			"auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
		},
	}
	return token, kube.Until(ctx, "a join token", func(ctx context.Context) error {
		_, err := c.client.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, secret, metav1.CreateOptions{})
		return unless(apierrors.IsAlreadyExists, err)
	})
}

// revoke ends a token, which any pod can read from its machine's metadata.
func (c *cluster) revoke(ctx context.Context, token joinToken) error {
	return kube.Until(ctx, "the removal of the join token", func(ctx context.Context) error {
		secrets := c.client.CoreV1().Secrets(metav1.NamespaceSystem)
		return unless(apierrors.IsNotFound, secrets.Delete(ctx, token.secretName(), metav1.DeleteOptions{}))
	})
}

func unless(harmless func(error) bool, err error) error {
	if harmless(err) {
		return nil
	}
	return err
}
