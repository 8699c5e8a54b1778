package kubemark

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

const upstreamBinary = "kubemark"

// kubelets are processes of upstream's kubemark: the real kubelet over a fake runtime.
type kubelets struct {
	self     *daemon.Self
	settings settings
	client   kubernetes.Interface
	life     context.Context
	running  *sync.WaitGroup

	mu    sync.Mutex
	stops []func() // by node number
}

func (k *kubelets) Resize(ctx context.Context, _ deployers.Ref, count int) error {
	if count < 0 || count > maxUpstream {
		return fmt.Errorf("cannot have %d upstream hollow nodes: the most is %d", count, maxUpstream)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for len(k.stops) < count {
		k.stops = append(k.stops, k.start(len(k.stops)))
	}
	for _, stop := range k.stops[count:] {
		stop()
	}
	k.stops = k.stops[:count]
	if err := removeNodes(ctx, k.client, k.settings.Nodes, count); err != nil {
		return err
	}
	return kube.WaitNodes(ctx, k.client, selector(k.settings.Nodes), count)
}

func (k *kubelets) start(number int) (stop func()) {
	ctx, cancel := context.WithCancel(proc.WithScope(k.life, proc.Scope{}))
	binary, ended := k.settings.Upstream, make(chan struct{})
	k.running.Go(func() {
		defer close(ended)
		if err := k.run(ctx, binary, number); ctx.Err() == nil {
			k.self.Fail(errors.Join(errors.New("a hollow kubelet died"), err))
		}
	})
	return func() {
		cancel()
		<-ended
	}
}

func (k *kubelets) run(ctx context.Context, binary string, number int) error {
	nodes := k.settings.Nodes
	name := nodes.Name(number)
	log, err := os.OpenFile(filepath.Join(k.self.LogDir(), name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	labels := map[string]string{corev1.LabelTopologyZone: nodes.Zone(number), hollow.Label: "true"}
	maps.Copy(labels, nodes.Labels)
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	args := []string{
		"--morph=kubelet", "--name=" + name, "--kubeconfig=" + k.self.Ref.Kubeconfig(),
		"--kubelet-port=0", "--kubelet-read-only-port=0", "--use-host-image-service=false",
		"--node-labels=" + strings.Join(pairs, ","), "--max-pods=" + strconv.Itoa(nodes.Pods),
		fmt.Sprintf("--extended-resources=cpu=%s,memory=%s", &nodes.CPU, &nodes.Memory),
		"--kube-api-qps=50", "--kube-api-burst=100",
		"--vmodule=remote_runtime=3,log=3", // which logs the path of its socket
	}
	if nodes.Tainted {
		args = append(args, "--register-with-taints="+hollow.Label+"=true:NoSchedule")
	}
	// Without a PATH it cannot find iptables, with which it would change this machine's rules.
	env := append(os.Environ(), "PATH=")
	return proc.Run(ctx, proc.Command{Name: name, Path: binary, Args: args, Env: env, Output: log})
}

// scratch matches the log lines in which a hollow kubelet names what it made in /tmp, whatever TMPDIR says.
var scratch = regexp.MustCompile(`Using (/tmp/hollow-kubelet\.\d+) as root dir|endpoint="unix://(/tmp/kubelet_remote_\d+\.sock)"`)

// removeUpstreamFiles removes the scratch files of the kubelets, all dead by now, that logged to logDir.
func removeUpstreamFiles(logDir string) error {
	logs, err := os.ReadDir(logDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range logs {
		log, openErr := os.Open(filepath.Join(logDir, entry.Name()))
		if openErr != nil {
			err = errors.Join(err, openErr)
			continue
		}
		for _, path := range scratchPaths(log) {
			err = errors.Join(err, os.RemoveAll(path))
		}
		_ = log.Close()
	}
	return err
}

func scratchPaths(log io.Reader) (paths []string) {
	// A very long line comes in pieces, and so does not end the search.
	for lines := bufio.NewReader(log); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return paths
		}
		if match := scratch.FindSubmatch(line); match != nil {
			paths = append(paths, string(match[1])+string(match[2]))
		}
	}
}
