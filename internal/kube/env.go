package kube

import "path/filepath"

// ClientEnv points a child process at a cluster's private kubeconfig. kubectl's cache goes beside
// that file, and so away with the cluster: in the user's home, each address would leave one for good.
func ClientEnv(kubeconfig string) []string {
	return []string{"KUBECONFIG=" + kubeconfig, "KUBECACHEDIR=" + filepath.Join(filepath.Dir(kubeconfig), "kubectl-cache")}
}
