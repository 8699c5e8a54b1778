package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/local/pods/downward"
)

// environment returns the variables that a kubelet gives a container: of Services, of envFrom and of env, each over the last.
func (p *pod) environment(ctx context.Context, c *corev1.Container) (*variables, error) {
	env := new(variables)
	services := []corev1.Service{*p.apiServer}
	if isTrue(p.object.Spec.EnableServiceLinks) {
		list, err := p.runtime.config.Client.CoreV1().Services(p.object.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		services = append(services, list.Items...)
	}
	for _, service := range services {
		env.link(service)
	}
	for _, from := range c.EnvFrom {
		var data map[string]string
		var err error
		if from.SecretRef != nil {
			data, err = p.secret(ctx, from.SecretRef.Name, from.SecretRef.Optional)
		} else {
			data, err = p.configMap(ctx, from.ConfigMapRef.Name, from.ConfigMapRef.Optional)
		}
		if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(data)) {
			env.set(from.Prefix+key, data[key])
		}
	}
	for _, variable := range c.Env {
		if variable.ValueFrom == nil {
			env.set(variable.Name, env.expand(variable.Value))
			continue
		}
		value, found, err := p.valueFrom(ctx, c.Name, variable.ValueFrom)
		if err != nil {
			return nil, err
		}
		if found {
			env.set(variable.Name, value)
		}
	}
	return env, nil
}

// valueFrom finds nothing, without an error, when an optional source is missing.
func (p *pod) valueFrom(ctx context.Context, container string, from *corev1.EnvVarSource) (value string, found bool, err error) {
	key := func(data map[string]string, err error, kind, name, key string, optional *bool) (string, bool, error) {
		value, found := data[key]
		if err == nil && !found && !isTrue(optional) {
			err = fmt.Errorf("couldn't find key %s in %s %s/%s", key, kind, p.object.Namespace, name)
		}
		return value, found, err
	}
	switch {
	case from.FieldRef != nil:
		value, err = downward.Field(p.object, from.FieldRef.FieldPath)
	case from.ResourceFieldRef != nil:
		value, err = downward.Resource(p.object, p.node, container, from.ResourceFieldRef)
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		data, err := p.secret(ctx, ref.Name, ref.Optional)
		return key(data, err, "Secret", ref.Name, ref.Key, ref.Optional)
	case from.ConfigMapKeyRef != nil:
		ref := from.ConfigMapKeyRef
		data, err := p.configMap(ctx, ref.Name, ref.Optional)
		return key(data, err, "ConfigMap", ref.Name, ref.Key, ref.Optional)
	default:
		err = errors.New("a variable can come from a field, a resource, a Secret or a ConfigMap here; other sources need --deployment=kind")
	}
	return value, true, err
}

func (p *pod) secret(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	secret, err := p.runtime.config.Client.CoreV1().Secrets(p.object.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data, nil
}

func (p *pod) configMap(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	configMap, err := p.runtime.config.Client.CoreV1().ConfigMaps(p.object.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, optional)
	}
	return configMap.Data, nil
}

func unlessOptional(err error, optional *bool) error {
	if apierrors.IsNotFound(err) && isTrue(optional) {
		return nil
	}
	return err
}

// link sets the variables that say where a Service is.
func (v *variables) link(service corev1.Service) {
	ip := service.Spec.ClusterIP
	if ip == "" || ip == corev1.ClusterIPNone {
		return
	}
	upper := func(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
	name := upper(service.Name)
	v.set(name+"_SERVICE_HOST", ip)
	for i, port := range service.Spec.Ports {
		number, protocol := strconv.Itoa(int(port.Port)), strings.ToLower(string(cmp.Or(port.Protocol, corev1.ProtocolTCP)))
		url := protocol + "://" + net.JoinHostPort(ip, number)
		if i == 0 {
			v.set(name+"_SERVICE_PORT", number)
			v.set(name+"_PORT", url)
		}
		if port.Name != "" {
			v.set(name+"_SERVICE_PORT_"+upper(port.Name), number)
		}
		prefix := name + "_PORT_" + number + "_" + upper(protocol)
		v.set(prefix, url)
		v.set(prefix+"_PROTO", protocol)
		v.set(prefix+"_PORT", number)
		v.set(prefix+"_ADDR", ip)
	}
}
