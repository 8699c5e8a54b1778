package hollow

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/internal/kube"
)

// checkSigners returns a complaint, as its error, about the first volume that lacks its trust bundle or its certificate.
func checkSigners(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	var first error // the others are still looked at, so that all certificates are asked for at once
	for _, volume := range kube.UsedVolumes(&pod.Spec) {
		if volume.Projected == nil {
			continue
		}
		for i, source := range volume.Projected.Sources {
			var cause string
			var err error
			switch {
			case source.ClusterTrustBundle != nil:
				cause, err = missingBundle(ctx, client, source.ClusterTrustBundle)
			case source.PodCertificate != nil:
				request := fmt.Sprintf("req-%s-%s-%d", pod.UID, volume.Name, i)
				cause, err = missingCertificate(ctx, client, pod, request, source.PodCertificate)
			}
			if err != nil {
				return err
			}
			if cause != "" && first == nil {
				first = complaint{failedMount, fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", volume.Name, cause)}
			}
		}
	}
	return first
}

func missingBundle(ctx context.Context, client kubernetes.Interface, source *corev1.ClusterTrustBundleProjection) (string, error) {
	if source.Optional != nil && *source.Optional {
		return "", nil
	}
	bundles := client.CertificatesV1().ClusterTrustBundles()
	if source.Name != nil {
		_, err := bundles.Get(ctx, *source.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return fmt.Sprintf("ClusterTrustBundle %q not found", *source.Name), nil
		}
		return "", err
	}
	none := fmt.Sprintf("no ClusterTrustBundle of the signer %q matches the labelSelector", *source.SignerName)
	if source.LabelSelector == nil { // which matches nothing
		return none, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(source.LabelSelector)
	if err != nil {
		return "", err
	}
	list, err := bundles.List(ctx, metav1.ListOptions{
		LabelSelector: selector.String(), FieldSelector: "spec.signerName=" + *source.SignerName,
	})
	if err != nil || len(list.Items) > 0 {
		return "", err
	}
	return none, nil
}

// missingCertificate makes the request of that name if there is none, and says why it gives no certificate yet.
func missingCertificate(
	ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, name string, source *corev1.PodCertificateProjection,
) (string, error) {
	request, err := client.CertificatesV1().PodCertificateRequests(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		request, err = requestCertificate(ctx, client, pod, name, source)
	}
	if err != nil {
		return "", err
	}
	for _, condition := range request.Status.Conditions {
		switch condition.Type {
		case certificatesv1.PodCertificateRequestConditionTypeIssued:
			return "", nil
		case certificatesv1.PodCertificateRequestConditionTypeDenied, certificatesv1.PodCertificateRequestConditionTypeFailed:
			return fmt.Sprintf("the PodCertificateRequest %s is %s: %s: %s", name, condition.Type, condition.Reason, condition.Message), nil
		}
	}
	return fmt.Sprintf("the signer %q has not answered the PodCertificateRequest %s", source.SignerName, name), nil
}

func requestCertificate(
	ctx context.Context, client kubernetes.Interface, pod *corev1.Pod, name string, source *corev1.PodCertificateProjection,
) (*certificatesv1.PodCertificateRequest, error) {
	node, err := client.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	account, err := client.CoreV1().ServiceAccounts(pod.Namespace).Get(ctx, pod.Spec.ServiceAccountName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	key, err := generateKey(source.KeyType) // and drops it, since no container reads it
	if err != nil {
		return nil, err
	}
	proof, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		return nil, err
	}
	request := &certificatesv1.PodCertificateRequest{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}},
		},
		Spec: certificatesv1.PodCertificateRequestSpec{
			SignerName: source.SignerName, MaxExpirationSeconds: source.MaxExpirationSeconds,
			UnverifiedUserAnnotations: source.UserAnnotations, StubPKCS10Request: proof,
			PodName: pod.Name, PodUID: pod.UID,
			ServiceAccountName: account.Name, ServiceAccountUID: account.UID,
			NodeName: types.NodeName(node.Name), NodeUID: node.UID,
		},
	}
	requests := client.CertificatesV1().PodCertificateRequests(pod.Namespace)
	return requests.Create(kube.AsNode(ctx, node.Name), request, metav1.CreateOptions{})
}

func generateKey(keyType string) (crypto.Signer, error) {
	if bits := map[string]int{"RSA3072": 3072, "RSA4096": 4096}[keyType]; bits > 0 {
		return rsa.GenerateKey(rand.Reader, bits)
	}
	curves := map[string]elliptic.Curve{"ECDSAP256": elliptic.P256(), "ECDSAP384": elliptic.P384(), "ECDSAP521": elliptic.P521()}
	if curve := curves[keyType]; curve != nil {
		return ecdsa.GenerateKey(curve, rand.Reader)
	}
	if keyType != "ED25519" {
		return nil, fmt.Errorf("hollow nodes do not know the key type %q", keyType)
	}
	_, key, err := ed25519.GenerateKey(rand.Reader)
	return key, err
}
