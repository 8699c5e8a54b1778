package kube

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestJudgePod(t *testing.T) {
	for status, want := range map[string]*PodProblem{
		`{phase: Succeeded}`: nil,
		`{phase: Running, conditions: [{type: Ready, status: "True"}]}`: nil,
		`{phase: Pending}`: {Reason: "Pending"},
		`{phase: Failed, reason: Evicted, message: no room}`: {Reason: "Evicted", Message: "no room", Final: true},
		`{conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: full}]}`: {
			Reason: "Unschedulable", Message: "full",
		},
		`{containerStatuses: [{name: a, state: {waiting: {reason: ImagePullBackOff, message: later}}}]}`: {
			Container: "a", Reason: "ImagePullBackOff", Message: "later",
		},
		`{containerStatuses: [{name: a, state: {waiting: {reason: InvalidImageName, message: bad}}}]}`: {
			Container: "a", Reason: "InvalidImageName", Message: "bad", Final: true,
		},
		`{phase: Running, containerStatuses: [{name: a, state: {running: {}}}]}`: {Container: "a", Reason: "Running"},
		`{initContainerStatuses: [{name: i, restartCount: 2, state: {terminated: {exitCode: 3, reason: Error}}}],
		  containerStatuses: [{name: a, state: {waiting: {reason: PodInitializing}}}]}`: {
			Container: "i", Reason: "Error", Message: "container i exited with 3.", Exits: 3,
		},
	} {
		if diff := cmp.Diff(want, JudgePod(&corev1.Pod{Status: parse[corev1.PodStatus](t, status)})); diff != "" {
			t.Errorf("%s:\n%s", status, diff)
		}
	}
}

func TestPodReferences(t *testing.T) {
	spec := parse[corev1.PodSpec](t, `
volumes:
- {name: unused, secret: {secretName: unused}}
- {name: both, projected: {sources: [{secret: {name: tls, items: [{key: ca, path: ca}]}}, {configMap: {name: extra, optional: true}}]}}
initContainers: [{name: i, envFrom: [{configMapRef: {name: all}}]}]
containers:
- name: c
  volumeMounts: [{name: both, mountPath: /both}]
  env: [{name: A, value: a}, {name: B, valueFrom: {secretKeyRef: {name: login, key: password}}}]`)
	want := []Reference{
		{Kind: Secret, Name: "tls", Keys: []string{"ca"}},
		{Kind: ConfigMap, Name: "extra", Optional: true},
		{Kind: ConfigMap, Name: "all"},
		{Kind: Secret, Name: "login", Keys: []string{"password"}},
	}
	if diff := cmp.Diff(want, PodReferences(&spec)); diff != "" {
		t.Error(diff)
	}
}
