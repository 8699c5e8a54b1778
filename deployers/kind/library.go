package kind

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/build/nodeimage"
	"sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"
	kindlog "sigs.k8s.io/kind/pkg/log"

	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

// The library cannot be cancelled, so it runs in a process that can be ended.
const (
	createRole = "kind-create"
	buildRole  = "kind-build"
)

type createJob struct {
	Engine     string            `json:"engine"`
	Config     *v1alpha4.Cluster `json:"config"`
	Kubeconfig string            `json:"kubeconfig"`
	// Bare stops before kubeadm.
	Bare bool `json:"bare"`
}

type buildJob struct {
	Image     string `json:"image"`
	BaseImage string `json:"baseImage"`
	Type      string `json:"type"`
	Source    string `json:"source"`
}

// kubeadmStep is what the library reports when the nodes are configured and it starts kubeadm.
const kubeadmStep = "starting control-plane"

// delegate gives a job to a role, and tells onStep of each step that it begins.
func delegate[Job createJob | buildJob](ctx context.Context, d deployer, role string, env []string, job Job, onStep func(string)) error {
	request, err := json.Marshal(job)
	if err != nil {
		return err
	}
	command := proc.Self(role)
	command.Name, command.Env, command.Leftovers = strings.Replace(role, "-", " ", 1), env, proc.KillGroup
	command.Stdin, command.Stdout, command.Output = bytes.NewReader(request), &progress{onStep: onStep}, d.host.Output
	return proc.Run(ctx, command)
}

// serve is the role's side of delegate. It abandons the work when ctx ends.
func serve[Job createJob | buildJob](ctx context.Context, work func(Job) error) error {
	var job Job
	if err := json.NewDecoder(os.Stdin).Decode(&job); err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	done := make(chan error, 1)
	go func() { done <- work(job) }()
	select {
	case <-ctx.Done():
		return errors.New("interrupted")
	case err := <-done:
		if failed := kindexec.RunErrorForError(err); failed != nil {
			return fmt.Errorf("%w\n%s", err, withoutStacks(failed.Output))
		}
		return err
	}
}

// withoutStacks drops kubeadm's stack traces, so that its output ends with the cause.
func withoutStacks(output []byte) []byte {
	frame := regexp.MustCompile(`(?m)^(\S+\n\t\S+\.(go|s):\d+|no stack trace)\n?`)
	return bytes.TrimSpace(frame.ReplaceAll(output, nil))
}

func create(ctx context.Context, _ []string) error {
	return serve(ctx, func(job createJob) error {
		engine := cluster.ProviderWithNerdctl(job.Engine)
		switch job.Engine {
		case kindnode.Docker:
			engine = cluster.ProviderWithDocker()
		case kindnode.Podman:
			engine = cluster.ProviderWithPodman()
		}
		provider := cluster.NewProvider(engine, cluster.ProviderWithLogger(logger{}))
		return provider.Create(job.Config.Name,
			cluster.CreateWithV1Alpha4Config(job.Config),
			cluster.CreateWithKubeconfigPath(job.Kubeconfig),
			cluster.CreateWithStopBeforeSettingUpKubernetes(job.Bare),
			// Its own cleanup goes by name, and would take the logs with it.
			cluster.CreateWithRetain(true))
	})
}

func buildImage(ctx context.Context, _ []string) error {
	return serve(ctx, func(job buildJob) error {
		options := []nodeimage.Option{
			nodeimage.WithImage(job.Image), nodeimage.WithBuildType(job.Type),
			nodeimage.WithKubeParam(job.Source), nodeimage.WithLogger(logger{}),
		}
		if job.BaseImage != "" {
			options = append(options, nodeimage.WithBaseImage(job.BaseImage))
		}
		return nodeimage.Build(options...)
	})
}

// logger sends the library's progress to stdout and its complaints to stderr.
type logger struct{ level kindlog.Level }

func (logger) Warn(message string)                      { fmt.Fprintln(os.Stderr, message) }
func (l logger) Warnf(format string, args ...any)       { l.Warn(fmt.Sprintf(format, args...)) }
func (l logger) Error(message string)                   { l.Warn(message) }
func (l logger) Errorf(format string, args ...any)      { l.Warnf(format, args...) }
func (logger) V(level kindlog.Level) kindlog.InfoLogger { return logger{level} }
func (l logger) Enabled() bool                          { return l.level == 0 }
func (l logger) Infof(format string, args ...any)       { l.Info(fmt.Sprintf(format, args...)) }

func (l logger) Info(message string) {
	if l.Enabled() {
		fmt.Println(message)
	}
}

// progress reports each step that the library begins, without its ornaments.
type progress struct {
	onStep  func(string)
	partial string
}

func (p *progress) Write(data []byte) (int, error) {
	lines := strings.Split(p.partial+string(data), "\n")
	p.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		step := strings.TrimFunc(line, func(r rune) bool { return r > unicode.MaxASCII || r == ' ' || r == '.' })
		if step != "" && !strings.ContainsAny(line, "✓✗") {
			p.onStep(strings.ToLower(step[:1]) + step[1:])
		}
	}
	return len(data), nil
}
