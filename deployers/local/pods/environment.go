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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/local/pods/downward"
	"github.com/kubetest/kubetest/internal/kube"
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
		source, _ := kube.EnvFromReference(from)
		data, err := source.Read(ctx, p.runtime.config.Client, p.object.Namespace)
		if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(data)) {
			env.set(from.Prefix+key, string(data[key]))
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
	if source, is := kube.VariableReference(from); is {
		data, err := source.Read(ctx, p.runtime.config.Client, p.object.Namespace)
		if key := source.MissingKey(data); err == nil && key != "" {
			err = fmt.Errorf("couldn't find key %s in %s %s/%s", key, source.Kind, p.object.Namespace, source.Name)
		}
		value, found := data[source.Keys[0]]
		return string(value), found, err
	}
	switch {
	case from.FieldRef != nil:
		value, err = downward.Field(p.object, from.FieldRef.FieldPath)
	case from.ResourceFieldRef != nil:
		value, err = downward.Resource(p.object, p.node, container, from.ResourceFieldRef)
	default:
		err = errors.New("a variable can come from a field, a resource, a Secret or a ConfigMap here; other sources need --deployment=kind")
	}
	return value, true, err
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
