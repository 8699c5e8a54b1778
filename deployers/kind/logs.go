package kind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	nodesAtOnce = 8
	gapsFile    = "gaps.txt"
	// shares is into how many parts a node's size cap is divided. Each source has
	// its own, so that an endless one cannot crowd out the rest.
	shares = 16
)

var errSizeCap = errors.New("cut at its part of the option " + optionLogSize)

// source is one thing to collect from a node. The names are those of "kind export logs".
type source struct {
	name    string
	shares  int64
	command proc.Command
	// archive says that the output is a tar stream of /var/log, to be unpacked.
	archive bool
	// stderr says that the command's stderr is part of the log.
	stderr bool
}

// sources asks the engine only, never the API server.
func sources(engine kindnode.Engine, node kindnode.Node) (all []source, gap string) {
	all = []source{
		{name: "inspect.json", shares: 1, command: engine.Command("container", "inspect", node.Name)},
		{name: "serial.log", shares: 1, stderr: true, command: engine.Command("logs", node.Name)},
	}
	if node.Balancer() {
		return all, ""
	}
	if !node.Running {
		files := source{name: "/var/log", shares: 14, archive: true, command: engine.Command("cp", node.Name+":/var/log/.", "-")}
		return append(all, files), node.Name + ": not running, so there is no kernel.log; read its journal with journalctl --directory"
	}
	journal := func(args ...string) proc.Command {
		return engine.Exec(node.Name, append([]string{"journalctl", "--no-pager", "--output=short-iso-precise"}, args...)...)
	}
	// tar exits 1 when a file grew while it was read, as logs do.
	const pack = `tar -C /var/log --exclude=./journal --warning=none -cf - . || [ $? = 1 ]`
	return append(all,
		source{name: "kernel.log", shares: 1, command: engine.Exec(node.Name, "dmesg", "--time-format=iso")},
		source{name: "containerd.log", shares: 1, command: journal("--unit=containerd.service")},
		source{name: "kubelet.log", shares: 2, command: journal("--unit=kubelet.service")},
		source{name: "journal.log", shares: 3, command: journal()},
		source{name: "/var/log", shares: 7, archive: true, command: engine.Exec(node.Name, "sh", "-c", pack)},
	), ""
}

// CollectLogs writes a directory for each node, and lists in gapsFile what is missing from them.
func (d deployer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	engine, err := kindnode.Open(ctx, ref, d.host.Env)
	if err != nil {
		return err
	}
	nodes, err := engine.Containers(ctx, kindnode.OwnerLabel+"="+ref.ID)
	if err != nil {
		return err
	}
	size, err := parseSize(ref.Options[optionLogSize])
	if err != nil {
		return err
	}
	// A command that is over its cap has nothing to tidy up.
	ctx = proc.WithScope(ctx, proc.Scope{Grace: time.Second})

	gaps := make([][]string, len(nodes))
	var collecting errgroup.Group
	collecting.SetLimit(nodesAtOnce)
	for i, node := range nodes {
		collecting.Go(func() error {
			gaps[i] = collectNode(ctx, engine, node, filepath.Join(dir, node.Name), size, ref.Options.Duration(optionLogTime))
			return nil
		})
	}
	_ = collecting.Wait()

	missing := slices.Concat(gaps...)
	if len(missing) == 0 {
		return nil
	}
	path := filepath.Join(dir, gapsFile)
	d.host.Log.Warn("some logs are missing or cut: see " + path)
	return errors.Join(os.WriteFile(path, []byte(strings.Join(missing, "\n")+"\n"), 0o644), context.Cause(ctx))
}

func collectNode(ctx context.Context, engine kindnode.Engine, node kindnode.Node, dir string, size int64, limit time.Duration) []string {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return []string{node.Name + ": " + err.Error()}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done in %v, the option %s", limit, optionLogTime))
	defer cancel()
	all, gap := sources(engine, node)
	gaps := make([]string, len(all))
	var collecting sync.WaitGroup
	for i, source := range all {
		collecting.Go(func() {
			if err := source.collect(ctx, dir, size/shares*source.shares); err != nil {
				gaps[i] = fmt.Sprintf("%s: %s: %s", node.Name, source.name, strings.Join(strings.Fields(err.Error()), " "))
			}
		})
	}
	collecting.Wait()
	return slices.DeleteFunc(append(gaps, gap), func(gap string) bool { return gap == "" })
}

// collect runs the command until it ends or size bytes are stored.
func (s source) collect(ctx context.Context, dir string, size int64) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	output, sink := io.Pipe()
	command := s.command
	if s.stderr {
		command.Output = sink
	} else {
		command.Stdout = sink
	}
	ended := make(chan error, 1)
	go func() {
		ended <- proc.Run(ctx, command)
		sink.Close()
	}()

	var err error
	if s.archive {
		err = unpack(output, dir, size)
	} else {
		err = store(output, filepath.Join(dir, s.name), size)
	}
	select {
	case failure := <-ended:
		if failure != nil {
			return failure
		}
	default:
		if output.Close(); err != nil {
			stop()
		}
		if failure := <-ended; err == nil {
			return failure
		}
	}
	return err
}

func store(from io.Reader, path string, size int64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.LimitReader(from, size))
	if more, _ := io.CopyN(io.Discard, from, 1); err == nil && more > 0 {
		err = errSizeCap
	}
	return errors.Join(err, file.Close())
}
