package framework

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// A dump is for a person to read, so a namespace with thousands of objects is cut short.
const (
	dumpedEvents  = 100
	dumpedObjects = 50 // of each kind
	dumpedLogs    = 10 // pods
	dumpedLines   = 30 // of each container
)

// dump saves the evidence of a failed spec. It never adds a failure of its own.
func (f *Framework) dump(ctx context.Context, out io.Writer) {
	ctx, cancel := context.WithTimeout(ctx, choreTime/2)
	defer cancel()
	for _, part := range []func(context.Context, io.Writer) error{f.dumpEvents, f.dumpPods, f.saveObjects} {
		if err := part(ctx, out); err != nil {
			fmt.Fprintf(out, "The evidence from namespace %s is incomplete: %v\n", f.Namespace, err)
		}
	}
}

func (f *Framework) dumpEvents(ctx context.Context, out io.Writer) error {
	list, err := f.Client.CoreV1().Events(f.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return lastSeen(a).Compare(lastSeen(b)) })
	fmt.Fprintf(out, "Events in namespace %s:\n", f.Namespace)
	for _, e := range list.Items[max(0, len(list.Items)-dumpedEvents):] {
		fmt.Fprintf(out, "  %s %s %s/%s %s: %s\n", lastSeen(e).Format(time.TimeOnly), e.Type, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, e.Message)
	}
	return nil
}

func lastSeen(e corev1.Event) time.Time {
	if e.LastTimestamp.IsZero() {
		return e.CreationTimestamp.Time
	}
	return e.LastTimestamp.Time
}

func (f *Framework) dumpPods(ctx context.Context, out io.Writer) error {
	pods := f.Client.CoreV1().Pods(f.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{Limit: dumpedObjects})
	if err != nil {
		return err
	}
	for i, pod := range list.Items {
		fmt.Fprintln(out, describePod(&pod))
		if i >= dumpedLogs || !hasLogs(&pod) {
			continue
		}
		for _, c := range pod.Spec.Containers {
			options := &corev1.PodLogOptions{Container: c.Name, TailLines: new(int64(dumpedLines)), LimitBytes: new(int64(16 << 10))}
			if log, err := pods.GetLogs(pod.Name, options).DoRaw(ctx); err == nil && len(log) > 0 {
				fmt.Fprintf(out, "The log of its container %s ends:\n%s\n", c.Name, bytes.TrimSpace(log))
			}
		}
	}
	return nil
}

// saveObjects writes to the run directory if there is one, and otherwise to out.
func (f *Framework) saveObjects(ctx context.Context, out io.Writer) error {
	artifacts := os.Getenv("ARTIFACTS")
	if artifacts == "" {
		return f.dumpObjects(ctx, out)
	}
	path := filepath.Join(artifacts, "logs", "namespaces", f.Namespace+".yaml")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	fmt.Fprintf(out, "The namespace's objects are in %s\n", path)
	return f.dumpObjects(ctx, file)
}

// dumpObjects writes every kind that the server knows, so custom resources too.
func (f *Framework) dumpObjects(ctx context.Context, out io.Writer) error {
	config := rest.CopyConfig(f.Config)
	config.WarningHandler, config.Timeout = rest.NoWarnings{}, choreTime/4
	finder, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	groups, incomplete := finder.ServerPreferredNamespacedResources()
	for _, group := range groups {
		version, _ := schema.ParseGroupVersion(group.GroupVersion) // the client has parsed it before
		for _, resource := range group.APIResources {
			if resource.Kind == "Event" || !slices.Contains(resource.Verbs, "list") {
				continue
			}
			list, err := client.Resource(version.WithResource(resource.Name)).Namespace(f.Namespace).List(ctx, metav1.ListOptions{Limit: dumpedObjects})
			if err != nil {
				incomplete = err
				continue
			}
			for _, object := range list.Items {
				if resource.Kind == "Secret" { // even its annotations can hold a copy of its data
					fmt.Fprintf(out, "---\n# Secret %s is not shown.\n", object.GetName())
					continue
				}
				object.SetManagedFields(nil)
				text, err := yaml.Marshal(object.Object)
				if err != nil {
					return err
				}
				fmt.Fprintf(out, "---\n%s", text)
			}
		}
	}
	return incomplete
}
