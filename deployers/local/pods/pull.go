package pods

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/internal/pull"
)

// Pulls implements hollow.Runtime.
func (r *Runtime) Pulls() bool { return r.config.Puller != nil }

// HasPulled implements hollow.Runtime.
func (r *Runtime) HasPulled(image string) bool { return r.images.HasPulled(image) }

// Pull implements hollow.Runtime. Pods that ask at once, with the same secrets, share one pull.
func (r *Runtime) Pull(pod *corev1.Pod, image string) (size int64, err error) {
	key := image
	if secrets := pod.Spec.ImagePullSecrets; len(secrets) > 0 {
		key = fmt.Sprint(image, " ", pod.Namespace, secrets)
	}
	shared, err, _ := r.pulling.Do(key, func() (any, error) { return r.pull(r.life, pod, image) })
	return shared.(int64), err
}

func (r *Runtime) pull(ctx context.Context, pod *corev1.Pod, name string) (size int64, err error) {
	puller := *r.config.Puller
	puller.Logins = r.loginsOf(ctx, pod)
	eachSecond, shown := rate.Sometimes{Interval: time.Second}, false
	puller.Progress = func(image string, done, total int64) {
		eachSecond.Do(func() {
			shown = true
			r.config.Notices.Info(fmt.Sprintf("pulling %s: %.1f of %.1f MB", image, float64(done)/1e6, float64(total)/1e6))
		})
	}
	image, err := puller.Image(ctx, name, runtime.GOARCH)
	if err == nil {
		err = r.images.AddPulled(ctx, name, image.Source, image)
	}
	if err != nil {
		return 0, fmt.Errorf("failed to pull and unpack image %q: %w", name, err)
	}
	if shown { // the console keeps the last line of progress
		r.config.Notices.Info("pulled " + name)
	}
	return image.Bytes, nil
}

// loginsOf passes over a secret that is missing or malformed, as a kubelet does.
func (r *Runtime) loginsOf(ctx context.Context, pod *corev1.Pod) (all []pull.Login) {
	for _, secret := range pod.Spec.ImagePullSecrets {
		data, err := kube.Reference{Kind: kube.Secret, Name: secret.Name}.Read(ctx, r.config.Client, pod.Namespace)
		var logins []pull.Login
		if config, found := data[corev1.DockerConfigJsonKey]; found {
			logins, err = pull.ParseLogins(config)
		} else if err == nil {
			logins, err = pull.ParseLogins(data[corev1.DockerConfigKey])
		}
		if err != nil {
			r.config.Notices.Warn(fmt.Sprintf("pulling without the image pull secret %s/%s: %v", pod.Namespace, secret.Name, err))
		}
		all = append(all, logins...)
	}
	return all
}
