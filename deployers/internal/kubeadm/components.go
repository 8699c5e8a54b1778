package kubeadm

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/deployers/internal/kube"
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

// manifests returns the objects to install, as YAML documents.
func (c *cluster) manifests() []string {
	parts := c.Site.Parts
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
		if wants(c.ref, component) {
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

// install applies the manifests, and returns the names of their Deployments.
func (c *cluster) install(ctx context.Context) (deployments []string, err error) {
	for _, document := range c.manifests() {
		var object metav1.PartialObjectMetadata
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			return nil, fmt.Errorf("read a manifest: %w", err)
		}
		if object.Kind == "Deployment" {
			deployments = append(deployments, object.Name)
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
	return deployments, nil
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

func (c *cluster) waitAvailable(ctx context.Context, deployments []string) error {
	for _, name := range deployments {
		c.host.Log.Info("waiting for " + name)
		err := kube.Until(ctx, "the Deployment "+name, func(ctx context.Context) error {
			deployment, err := c.client.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, name, metav1.GetOptions{})
			if err == nil && deployment.Status.AvailableReplicas == 0 {
				err = fmt.Errorf("none of its %d pods is available", deployment.Status.Replicas)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
