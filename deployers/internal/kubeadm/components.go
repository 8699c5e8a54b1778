package kubeadm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/internal/kube"
)

// Parts is what differs between clouds in the manifests of the components.
type Parts struct {
	ControllerImage string
	// ControllerCommand starts the cloud controller manager, which finds CloudConfig at /etc/cloud/config.
	ControllerCommand []string
	CloudConfig       string

	Driver, DriverImage      string // the CSI driver, which listens at /csi/csi.sock
	ControllerArgs, NodeArgs []string
	Region                   string // given to the driver as AWS_REGION, which others ignore
}

// ForMinor returns the tag for a version's minor release or, failing that, for the nearest before it.
// The keys of tags are such as v1.34, from oldestVersion on.
func ForMinor(version string, tags map[string]string) (tag string) {
	for _, minor := range slices.SortedFunc(maps.Keys(tags), semver.Compare) {
		if semver.Compare(minor, semver.MajorMinor(version)) <= 0 {
			tag = tags[minor]
		}
	}
	return tag
}

// manifests returns the objects to install, as YAML documents.
func (c *cluster) manifests(parts Parts) []string {
	pairs := []string{
		"@CONTROLLER_IMAGE@", parts.ControllerImage, "@CLOUD_CONFIG@", inline(parts.CloudConfig),
		"@CONTROLLER_COMMAND@", inline(append(parts.ControllerCommand,
			"--cloud-config=/etc/cloud/config", "--cluster-name="+c.prefix(), "--configure-cloud-routes=false",
			"--controllers=cloud-node,cloud-node-lifecycle,service")),
		"@DRIVER@", parts.Driver, "@DRIVER_IMAGE@", parts.DriverImage,
		"@DRIVER_CONTROLLER_ARGS@", inline(parts.ControllerArgs), "@DRIVER_NODE_ARGS@", inline(parts.NodeArgs),
		"@REGION@", inline(parts.Region),
	}
	documents := strings.Split(text("manifests/pod-network.yaml"), "\n---\n")
	for _, component := range []string{cloudController, diskDriver, dnsAutoscaler} {
		if c.has(component) {
			documents = append(documents, strings.Split(text("manifests/"+component+".yaml", pairs...), "\n---\n")...)
		}
	}
	return documents
}

// inline returns a value as JSON, which is YAML that no content can break out of.
func inline[T string | []string](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// install applies the manifests, and returns those that are workloads.
func (c *cluster) install(ctx context.Context) (workloads []workload, err error) {
	parts, err := c.cloud.Parts(c.Version)
	if err != nil {
		return nil, err
	}
	for _, document := range c.manifests(parts) {
		var object metav1.PartialObjectMetadata
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			return nil, fmt.Errorf("read a manifest: %w", err)
		}
		if object.Kind == "Deployment" || object.Kind == "DaemonSet" {
			workloads = append(workloads, workload{object.Kind, object.Name})
		}
		var refusal error
		err := kube.Until(ctx, "the "+object.Kind+" "+object.Name, func(ctx context.Context) error {
			err := c.client.Discovery().RESTClient().Patch(types.ApplyPatchType).AbsPath(objectPath(object)).
				Param("fieldManager", "kubetest").Param("fieldValidation", "Strict").Param("force", "true").
				Body([]byte(document)).Do(ctx).Error()
			if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
				refusal, err = err, nil
			}
			return err
		})
		if refusal != nil {
			err = fmt.Errorf("install the %s %s: %w", object.Kind, object.Name, refusal)
		}
		if err != nil {
			return nil, err
		}
	}
	return workloads, nil
}

// objectPath knows the plurals of the kinds in our manifests only.
func objectPath(object metav1.PartialObjectMetadata) string {
	at := "/apis/" + object.APIVersion
	if object.APIVersion == "v1" {
		at = "/api/v1"
	}
	if object.Namespace != "" {
		at += "/namespaces/" + object.Namespace
	}
	plural := strings.ToLower(object.Kind)
	if strings.HasSuffix(plural, "s") {
		plural += "e"
	}
	return path.Join(at, plural+"s", object.Name)
}

// workload is a Deployment or a DaemonSet of kube-system.
type workload struct{ kind, name string }

func (c *cluster) waitAvailable(ctx context.Context, workloads []workload) error {
	for _, w := range workloads {
		c.host.Log.Info("waiting for " + w.name)
		available := func(ctx context.Context) error { return c.checkAvailable(ctx, w) }
		if err := kube.Until(ctx, "the "+w.kind+" "+w.name, available); err != nil {
			return err
		}
	}
	return nil
}

// checkAvailable wants one pod of a Deployment, and all the newest of a DaemonSet.
func (c *cluster) checkAvailable(ctx context.Context, w workload) error {
	if w.kind == "Deployment" {
		deployment, err := c.client.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, w.name, metav1.GetOptions{})
		if err == nil && deployment.Status.AvailableReplicas == 0 {
			err = fmt.Errorf("none of its %d pods is available", deployment.Status.Replicas)
		}
		return err
	}
	set, err := c.client.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, w.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	wanted, have := max(1, set.Status.DesiredNumberScheduled), min(set.Status.NumberAvailable, set.Status.UpdatedNumberScheduled)
	if have < wanted || set.Status.ObservedGeneration < set.Generation {
		return fmt.Errorf("%d of its %d pods are up to date and available", have, wanted)
	}
	return nil
}
