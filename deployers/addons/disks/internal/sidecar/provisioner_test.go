package sidecar

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"
)

func claimOf(t *testing.T, spec string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{}
	if err := yaml.UnmarshalStrict([]byte(spec), &claim.Spec); err != nil {
		t.Fatal(err)
	}
	return claim
}

func TestAClaimThatNoDiskSatisfiesIsRefused(t *testing.T) {
	for spec, want := range map[string]string{
		"accessModes: [ReadWriteOnce]":                "",
		"accessModes: [ReadWriteOncePod]":             "",
		"resources: {requests: {storage: 1Ti}}":       "",
		"accessModes: [ReadWriteOnce, ReadWriteMany]": "not ReadWriteMany",
		"accessModes: [ReadOnlyMany]":                 "not ReadOnlyMany",
		"volumeMode: Block":                           "volumeMode Filesystem",
		"dataSourceRef: {kind: X, name: x}":           "data source",
		"selector: {}":                                "selector",
		"resources: {requests: {storage: 1025Gi}}":    "1Ti",
		"resources: {requests: {storage: 100E}}":      "1Ti",
	} {
		err := refusal(claimOf(t, spec))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestAVolumeIsNeverSmallerThanAFileSystemNeeds(t *testing.T) {
	class := &storagev1.StorageClass{ReclaimPolicy: new(corev1.PersistentVolumeReclaimDelete)}
	for request, want := range map[string]string{"1": "16Mi", "1Gi": "1Gi"} {
		volume := volumeFor(claimOf(t, "resources: {requests: {storage: "+request+"}}"), class)
		if got := volume.Spec.Capacity.Storage().String(); got != want {
			t.Errorf("a request for %s got %s, want %s", request, got, want)
		}
	}
}
