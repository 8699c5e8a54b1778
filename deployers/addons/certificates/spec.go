package certificates

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/mail"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// These are cert-manager's.
const (
	defaultDuration   = 90 * 24 * time.Hour
	longestCommonName = 64 // bytes
	shortestRenewal   = 5 * time.Minute
)

// certificateSpec holds the fields that are supported.
type certificateSpec struct {
	SecretName     string `json:"secretName"`
	SecretTemplate struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"secretTemplate"`
	IssuerRef  issuerRef `json:"issuerRef"`
	CommonName string    `json:"commonName"`
	Subject    struct {
		Organizations       []string `json:"organizations"`
		OrganizationalUnits []string `json:"organizationalUnits"`
		Countries           []string `json:"countries"`
		Provinces           []string `json:"provinces"`
		Localities          []string `json:"localities"`
		StreetAddresses     []string `json:"streetAddresses"`
		PostalCodes         []string `json:"postalCodes"`
		SerialNumber        string   `json:"serialNumber"`
	} `json:"subject"`
	DNSNames              []string         `json:"dnsNames"`
	IPAddresses           []string         `json:"ipAddresses"`
	URIs                  []string         `json:"uris"`
	EmailAddresses        []string         `json:"emailAddresses"`
	IsCA                  bool             `json:"isCA"`
	Usages                []string         `json:"usages"`
	Duration              *metav1.Duration `json:"duration"`
	RenewBefore           *metav1.Duration `json:"renewBefore"`
	RenewBeforePercentage *int32           `json:"renewBeforePercentage"`
	PrivateKey            keySpec          `json:"privateKey"`
	// These concern CertificateRequests, of which there are none.
	RevisionHistoryLimit  *int32 `json:"revisionHistoryLimit"`
	EncodeUsagesInRequest bool   `json:"encodeUsagesInRequest"`
}

type keySpec struct {
	Algorithm      string `json:"algorithm"`
	Size           int    `json:"size"`
	Encoding       string `json:"encoding"`
	RotationPolicy string `json:"rotationPolicy"`
}

// specOf refuses a field that would otherwise be ignored.
func specOf(certificate *object) (spec certificateSpec, err error) {
	content, _ := certificate.Object["spec"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(content, &spec, true); err != nil {
		return spec, unusablef("the %s add-on cannot use this spec: %w", name, err)
	}
	spec.Duration = cmp.Or(spec.Duration, &metav1.Duration{Duration: defaultDuration})
	return spec, cmp.Or(spec.checkNames(), spec.checkTimes(), spec.checkSecret())
}

// The checks refuse what cert-manager's webhook does, so that a manifest which passes here can be installed there.

func (s certificateSpec) checkNames() error {
	for _, email := range s.EmailAddresses {
		if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email {
			return unusablef("%q is not a bare email address", email)
		}
	}
	switch {
	case s.CommonName == "" && len(s.DNSNames)+len(s.IPAddresses)+len(s.URIs)+len(s.EmailAddresses) == 0:
		return unusablef("it needs a commonName, dnsNames, ipAddresses, uris or emailAddresses")
	case len(s.CommonName) > longestCommonName:
		return unusablef("its commonName has %d bytes, and cert-manager allows %d; put the name in dnsNames",
			len(s.CommonName), longestCommonName)
	}
	return nil
}

func (s certificateSpec) checkTimes() error {
	switch percentage := s.RenewBeforePercentage; {
	case percentage != nil && s.RenewBefore != nil:
		return unusablef("cert-manager allows only one of renewBefore and renewBeforePercentage")
	case percentage != nil && (*percentage < 1 || *percentage > 99):
		return unusablef("its renewBeforePercentage must be from 1 to 99")
	case s.Duration.Duration < time.Hour || s.renewBefore() >= s.Duration.Duration:
		return unusablef("its duration must be at least an hour, and longer than renewBefore")
	case s.renewBefore() < shortestRenewal:
		return unusablef("its renewBefore comes to %v, and cert-manager wants at least %v", s.renewBefore(), shortestRenewal)
	}
	return nil
}

func (s certificateSpec) checkSecret() error {
	if s.SecretName == "" || s.IssuerRef.Name == "" {
		return unusablef("it needs a secretName and an issuerRef.name")
	}
	if faults := validation.NameIsDNSSubdomain(s.SecretName, false); len(faults) > 0 {
		return unusablef("its secretName is invalid: %s", faults[0])
	}
	if s.RevisionHistoryLimit != nil && *s.RevisionHistoryLimit < 1 {
		return unusablef("its revisionHistoryLimit must be at least 1")
	}
	for key := range s.SecretTemplate.Annotations {
		if strings.HasPrefix(key, group+"/") && key != group+"/allow-direct-injection" {
			return unusablef("cert-manager does not allow its own annotation %s in a secretTemplate", key)
		}
	}
	return nil
}

func (s certificateSpec) renewBefore() time.Duration {
	switch {
	case s.RenewBefore != nil:
		return s.RenewBefore.Duration
	case s.RenewBeforePercentage != nil:
		return s.Duration.Duration / 100 * time.Duration(*s.RenewBeforePercentage)
	}
	return s.Duration.Duration / 3
}

func (s certificateSpec) digest() string {
	data, _ := json.Marshal(s)
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}
