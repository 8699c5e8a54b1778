package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

const (
	longestLog  = 256 << 20
	nodeLogTime = time.Minute
	// apiProbeTime is all that a dead API server may cost a log dump.
	apiProbeTime = 10 * time.Second
)

// CollectLogs saves each machine's serial console, which needs nothing of the
// cluster, and then whatever the API server can still fetch from the nodes.
func (d Deployer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	provider, err := d.Connect(ctx, ref)
	if err != nil {
		return err
	}
	machines, err := provider.List(ctx)
	if err != nil {
		return err
	}
	err = SaveConsoles(ctx, dir, machines, provider.Console)
	if client, noAPI := cloud.Client(ref, nil); noAPI == nil && len(machines) > 0 {
		d.saveNodeLogs(ctx, client, dir, machines)
	}
	return err
}

// SaveConsoles writes dir/NAME/console.log for each machine.
func SaveConsoles(ctx context.Context, dir string, machines []Machine, console func(context.Context, Machine) (string, error)) error {
	problems := make([]error, len(machines))
	var group errgroup.Group
	group.SetLimit(16)
	for i, m := range machines {
		group.Go(func() error {
			if err := os.MkdirAll(filepath.Join(dir, m.Name), 0o755); err != nil {
				return err
			}
			content, err := console(ctx, m)
			if err != nil {
				problems[i] = fmt.Errorf("read the console of %s: %w", m.Name, err)
				return nil
			}
			return os.WriteFile(filepath.Join(dir, m.Name, "console.log"), []byte(content), 0o644)
		})
	}
	written := group.Wait()
	return errors.Join(append(problems, written)...)
}

func (d Deployer) saveNodeLogs(ctx context.Context, client kubernetes.Interface, dir string, machines []Machine) {
	probe, cancel := context.WithTimeout(ctx, apiProbeTime)
	defer cancel()
	if err := client.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(probe).Error(); err != nil {
		d.Host.Log.Info("only the consoles were saved: " + err.Error())
		return
	}
	var group errgroup.Group
	group.SetLimit(16)
	save := func(m Machine, name, path string) {
		group.Go(func() error {
			if err := download(ctx, client, filepath.Join(dir, m.Name, name), path); err != nil {
				d.Host.Log.Info(fmt.Sprintf("no %s from %s: %v", name, m.Name, err))
			}
			return nil
		})
	}
	for _, m := range machines {
		for _, name := range []string{"kubelet.log", "kubetest-agent.log"} {
			save(m, name, "/api/v1/nodes/"+m.Name+"/proxy/logs/"+name)
		}
		if m.IsReplica() {
			for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
				save(m, name+".log", "/api/v1/namespaces/kube-system/pods/"+name+"-"+m.Name+"/log")
			}
		}
	}
	listing, cancel := context.WithTimeout(ctx, nodeLogTime)
	defer cancel()
	notStatic := metav1.ListOptions{LabelSelector: "k8s-app"} // all but the static pods
	pods, err := client.CoreV1().Pods(metav1.NamespaceSystem).List(listing, notStatic)
	if err != nil {
		d.Host.Log.Info("no logs of the components: " + err.Error())
		pods = &corev1.PodList{}
	}
	for _, pod := range pods.Items {
		m, err := Named(machines, pod.Spec.NodeName)
		if err != nil {
			continue
		}
		for _, status := range pod.Status.ContainerStatuses {
			name, path := pod.Name+"_"+status.Name, "/api/v1/namespaces/kube-system/pods/"+pod.Name+"/log?container="+status.Name
			if save(m, name+".log", path); status.RestartCount > 0 {
				save(m, name+".previous.log", path+"&previous=true")
			}
		}
	}
	_ = group.Wait() // a missing log is reported above
}

func download(ctx context.Context, client kubernetes.Interface, to, path string) error {
	ctx, cancel := context.WithTimeout(ctx, nodeLogTime)
	defer cancel()
	body, err := client.Discovery().RESTClient().Get().RequestURI(path).MaxRetries(0).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.LimitReader(body, longestLog))
	return errors.Join(err, file.Close())
}
