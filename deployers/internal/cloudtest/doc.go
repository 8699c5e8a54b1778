// Package cloudtest holds the tests of the gce, gke and aws deployers against
// testutil/fakecloud. They are one package because the SDKs are slow to link.
package cloudtest
