package volumes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/local/pods/downward"
	"github.com/kubetest/kubetest/internal/kube"
)

// projection is a volume whose files come from the API.
type projection struct {
	// source is where it is in the sandbox.
	source  string
	sources []corev1.VolumeProjection
	mode    *int32
	tokens  map[string]token // by path
	written files
}

type token struct {
	text  string
	renew time.Time
}

// files holds the content of a volume by path.
type files map[string]file

type file struct {
	data string
	mode fs.FileMode
}

// projectionOf treats the simple kinds as projections of one source.
func projectionOf(source string, v corev1.VolumeSource) (*projection, error) {
	p := &projection{source: source, tokens: map[string]token{}}
	var only corev1.VolumeProjection
	switch {
	case v.Projected != nil:
		p.sources, p.mode = v.Projected.Sources, v.Projected.DefaultMode
		return p, nil
	case v.Secret != nil:
		p.mode, only.Secret = v.Secret.DefaultMode, &corev1.SecretProjection{Items: v.Secret.Items, Optional: v.Secret.Optional}
		only.Secret.Name = v.Secret.SecretName
	case v.ConfigMap != nil:
		p.mode, only.ConfigMap = v.ConfigMap.DefaultMode, &corev1.ConfigMapProjection{
			Items: v.ConfigMap.Items, Optional: v.ConfigMap.Optional,
		}
		only.ConfigMap.Name = v.ConfigMap.Name
	case v.DownwardAPI != nil:
		p.mode, only.DownwardAPI = v.DownwardAPI.DefaultMode, &corev1.DownwardAPIProjection{Items: v.DownwardAPI.Items}
	default:
		return nil, errUnsupported
	}
	p.sources = []corev1.VolumeProjection{only}
	return p, nil
}

var errUnsupported = errors.New("a real container can mount Secrets, ConfigMaps, tokens, the downward API, emptyDir and claims here; " +
	"host paths, CSI drivers and other volumes need --deployment=kind")

func (s *Set) refresh(ctx context.Context, p *projection) error {
	pod, content := s.pod.Load(), files{}
	usual := new(corev1.ProjectedVolumeSourceDefaultMode)
	add := func(path, data string, mode *int32) {
		content[filepath.Clean(path)] = file{data, s.Class.mode(fs.FileMode(*cmp.Or(mode, p.mode, usual)))}
	}
	for _, source := range p.sources {
		var err error
		switch {
		case source.Secret != nil:
			data, failure := kube.Reference{Kind: kube.Secret, Name: source.Secret.Name}.Read(ctx, s.Client, pod.Namespace)
			err = pick(data, failure, source.Secret.Items, source.Secret.Optional, "references non-existent secret key", add)
		case source.ConfigMap != nil:
			data, failure := kube.Reference{Kind: kube.ConfigMap, Name: source.ConfigMap.Name}.Read(ctx, s.Client, pod.Namespace)
			err = pick(data, failure, source.ConfigMap.Items, source.ConfigMap.Optional,
				"configmap references non-existent config key", add)
		case source.DownwardAPI != nil:
			err = s.downward(pod, source.DownwardAPI.Items, add)
		case source.ServiceAccountToken != nil:
			err = s.renewToken(ctx, pod, p, source.ServiceAccountToken)
			add(source.ServiceAccountToken.Path, p.tokens[source.ServiceAccountToken.Path].text,
				usual) // a kubelet lets the pod's user read it
		default:
			err = errUnsupported
		}
		if err != nil {
			return err
		}
	}
	return s.write(ctx, p, content)
}

type addFile func(path, data string, mode *int32)

// pick adds the items of an object that could be read, or all its keys if there are no items.
func pick(data map[string][]byte, failure error, items []corev1.KeyToPath, optional *bool, missingKey string, add addFile) error {
	required := optional == nil || !*optional
	if failure != nil && (required || !apierrors.IsNotFound(failure)) {
		return failure
	}
	if len(items) == 0 {
		for key, value := range data {
			add(key, string(value), nil)
		}
	}
	for _, item := range items {
		if value, found := data[item.Key]; found {
			add(item.Path, string(value), item.Mode)
		} else if required {
			return fmt.Errorf("%s: %s", missingKey, item.Key)
		}
	}
	return nil
}

func (s *Set) downward(pod *corev1.Pod, items []corev1.DownwardAPIVolumeFile, add addFile) (err error) {
	for _, item := range items {
		var value string
		if item.FieldRef != nil {
			value, err = downward.Field(pod, item.FieldRef.FieldPath)
		} else {
			value, err = downward.Resource(pod, s.Node, "", item.ResourceFieldRef)
		}
		if err != nil {
			return err
		}
		add(item.Path, value, item.Mode)
	}
	return nil
}

// renewToken asks for a token that ends with the pod, and again after four fifths of its time.
func (s *Set) renewToken(ctx context.Context, pod *corev1.Pod, p *projection, source *corev1.ServiceAccountTokenProjection) error {
	if time.Now().Before(p.tokens[source.Path].renew) {
		return nil
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: source.ExpirationSeconds,
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	if source.Audience != "" {
		request.Spec.Audiences = []string{source.Audience}
	}
	granted, err := s.Client.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx,
		pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("failed to fetch token: %w", err)
	}
	p.tokens[source.Path] = token{granted.Status.Token, time.Now().Add(time.Until(granted.Status.ExpirationTimestamp.Time) / 5 * 4)}
	return nil
}
