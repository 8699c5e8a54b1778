//go:build versions

package versions_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// trySigners plays a signer, for which a pod must wait twice.
func trySigners(t *testing.T, client kubernetes.Interface) {
	const sources = "{clusterTrustBundle: {signerName: example.com/ca, labelSelector: {}, path: ca}}, " +
		"{podCertificate: {signerName: example.com/ca, keyType: ECDSAP256, credentialBundlePath: own}}"
	pod := createPod(t, client, fmt.Sprintf(mounted, "projected: {sources: ["+sources+"]}"))
	awaitEvent(t, client, pod, "no ClusterTrustBundle")

	public, key, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	from := time.Now().Truncate(time.Second)
	ca := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, NotBefore: from, NotAfter: from.Add(2 * time.Hour)}
	sign := func(template *x509.Certificate, public any) string {
		der, err := x509.CreateCertificate(rand.Reader, template, ca, public, key)
		check(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	_, err = client.CertificatesV1().ClusterTrustBundles().Create(t.Context(), &certificatesv1.ClusterTrustBundle{
		ObjectMeta: metav1.ObjectMeta{Name: "example.com:ca:1"},
		Spec:       certificatesv1.ClusterTrustBundleSpec{SignerName: "example.com/ca", TrustBundle: sign(ca, public)},
	}, metav1.CreateOptions{})
	check(t, err)
	awaitEvent(t, client, pod, "has not answered")

	requests := client.CertificatesV1().PodCertificateRequests(metav1.NamespaceDefault)
	list, err := requests.List(t.Context(), metav1.ListOptions{})
	if err != nil || len(list.Items) != 1 || list.Items[0].Spec.PodName != pod {
		t.Fatalf("the requests are %+v (%v)", list, err)
	}
	request := &list.Items[0]
	asked, err := x509.ParseCertificateRequest(request.Spec.StubPKCS10Request)
	check(t, err)
	request.Status = certificatesv1.PodCertificateRequestStatus{
		Conditions: []metav1.Condition{
			{Type: "Issued", Status: metav1.ConditionTrue, Reason: "Signed", LastTransitionTime: metav1.Now()},
		},
		CertificateChain: sign(&x509.Certificate{NotBefore: ca.NotBefore, NotAfter: ca.NotAfter}, asked.PublicKey),
		NotBefore:        &metav1.Time{Time: ca.NotBefore}, BeginRefreshAt: &metav1.Time{Time: from.Add(time.Hour)},
		NotAfter: &metav1.Time{Time: ca.NotAfter},
	}
	_, err = requests.UpdateStatus(t.Context(), request, metav1.UpdateOptions{})
	check(t, err)
	awaitStatus(t, client, pod, running)
}

func awaitEvent(t *testing.T, client kubernetes.Interface, pod, text string) {
	t.Helper()
	await(t, "an event with "+text, func(ctx context.Context) error {
		events, err := client.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{
			FieldSelector: "involvedObject.name=" + pod,
		})
		if err != nil {
			return err
		}
		var messages []string
		for _, event := range events.Items {
			messages = append(messages, event.Message)
		}
		if all := strings.Join(messages, "; "); !strings.Contains(all, text) {
			return fmt.Errorf("the events are: %s", all)
		}
		return nil
	})
}
