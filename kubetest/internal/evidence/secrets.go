package evidence

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/internal/rundir"
)

// learnPodSecrets teaches the redactor what a pod could log: its secret variables and arguments,
// and the Secrets that it uses, whoever made them.
func learnPodSecrets(ctx context.Context, server *kube.Server, redactor *rundir.Redactor, namespace string, spec *corev1.PodSpec) {
	for _, c := range kube.Containers(spec) {
		learnContainer(redactor, c)
	}
	for _, reference := range kube.PodReferences(spec) {
		if reference.Kind != kube.Secret {
			continue
		}
		secret, err := server.CoreV1().Secrets(namespace).Get(ctx, reference.Name, metav1.GetOptions{})
		if err != nil { // it is optional or gone, or we may not read it
			continue
		}
		for key, value := range secret.Data {
			if key != corev1.ServiceAccountNamespaceKey && !strings.HasSuffix(key, ".crt") {
				redactor.Add(string(value))
			}
		}
	}
}

// learnContainer passes over paths, which are not on this machine for the redactor to find, and references to variables.
func learnContainer(redactor *rundir.Redactor, c corev1.Container) {
	for _, variable := range c.Env {
		if !isReference(variable.Value) {
			redactor.AddNamed(variable.Name, variable.Value)
		}
	}
	args := slices.Concat(c.Command, c.Args)
	for i, arg := range args {
		if _, value, _ := strings.Cut(arg, "="); isReference(arg) || isReference(value) && !strings.Contains(arg, " ") {
			args[i] = ""
		}
	}
	redactor.AddArgs(args)
}

func isReference(value string) bool {
	isPath := strings.HasPrefix(value, "/") && strings.Count(value, "/") > 1 && value == strings.ToLower(value)
	return isPath || strings.HasPrefix(value, "$(")
}

// learnInline teaches the redactor the secrets of whatever has a container's fields, at any depth of an object in JSON.
func learnInline(redactor *rundir.Redactor, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			learnInline(redactor, item)
		}
	case map[string]any:
		if value["env"] != nil || value["args"] != nil || value["command"] != nil {
			var c corev1.Container
			text, _ := json.Marshal(value) // it came from JSON
			_ = json.Unmarshal(text, &c)   // a custom resource may give some fields other types, and the rest is still read
			learnContainer(redactor, c)
		}
		for _, field := range value {
			learnInline(redactor, field)
		}
	}
}
