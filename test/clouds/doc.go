// Package clouds tests the gce, gke and aws deployers through the real binary.
package clouds
