package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	// longestName keeps NAME-control-planeN within the 63 characters of a host name.
	longestName = 48
	// answerTime is how long a daemon may take to say that it is there.
	answerTime = time.Minute
)

func (d deployer) Preflight(ctx context.Context, ref deployers.Ref, want deployers.Spec) []deployers.Check {
	config, err := configFor(ref, want)
	if err != nil {
		return []deployers.Check{misused("kind configuration", err.Error(), "correct the file or the flags")}
	}
	engine, found, check := d.checkEngine(ctx)
	checks := []deployers.Check{check}
	if check.Failed {
		return checks
	}
	if ref.Name != "" {
		checks = append(checks, checkName(ctx, engine, ref.Name))
	}
	if image := chooseImage(ref, want); image.source != "" {
		checks = append(checks, checkBuilder(engine, image))
	} else {
		for _, name := range nodeImages(config) {
			checks = append(checks, checkImage(ctx, engine, name))
		}
		if ref.Options[optionBaseImage] != "" {
			checks = append(checks, deployers.Check{
				Name: optionBaseImage, Detail: "has no effect, since no node image is built", Remedy: "add --build, or drop it",
			})
		}
	}
	for _, item := range ref.Options.List(optionLoad) {
		checks = append(checks, checkLoad(ctx, engine, item))
	}
	if path := ref.Options[optionKubeconfigCopy]; path != "" {
		if _, err := readCopy(path); err != nil {
			checks = append(checks, failed(optionKubeconfigCopy, path+": "+err.Error(), "name a kubeconfig, or a file that does not exist"))
		}
	}
	if found.local || found.desktop {
		checks = append(checks, checkPorts(ctx, config)...)
	}
	return slices.Concat(checks, d.checkMachine(found, len(config.Nodes)))
}

func failed(name, detail, remedy string) deployers.Check {
	return deployers.Check{Name: name, Detail: detail, Remedy: remedy, Failed: true}
}

// misused is a failure that the command line must mend.
func misused(name, detail, remedy string) deployers.Check {
	check := failed(name, detail, remedy)
	check.Misused = true
	return check
}

// engineInfo is what an engine says of itself.
type engineInfo struct {
	version string
	// storage is where it keeps containers. It is a path of this machine only if local.
	storage string
	local   bool
	// desktop says that it runs in Docker Desktop's virtual machine, whose ports open on this one.
	desktop bool
}

func (d deployer) checkEngine(ctx context.Context) (kindnode.Engine, engineInfo, deployers.Check) {
	const name = "container engine"
	engine, err := kindnode.Detect(ctx, d.host.Env)
	if errors.Is(err, kindnode.ErrNoEngine) {
		return engine, engineInfo{}, failed(name, err.Error(), "install Docker or Podman, or use --deployment=local, which needs neither")
	}
	if err != nil {
		return engine, engineInfo{}, failed(name, err.Error(), "correct or unset "+kindnode.ProviderVariable)
	}

	format := "{{.ServerVersion}}\n{{.Name}}\n"
	switch engine.Name {
	case kindnode.Docker:
		format += "{{.DockerRootDir}}"
	case kindnode.Podman:
		format = "{{.Version.Version}}\n{{.Host.Hostname}}\n{{.Store.GraphRoot}}"
	}
	ctx, cancel := context.WithTimeoutCause(ctx, answerTime, fmt.Errorf("no answer in %v", answerTime))
	defer cancel()
	var complaints strings.Builder
	info := engine.Command("info", "--format", format)
	info.Output = &complaints
	answer, err := proc.Text(ctx, info)
	if err == nil && answer == "" { // some versions of Docker exit 0 without a daemon
		err = fmt.Errorf("%s info: %s", engine.Name, strings.TrimSpace(complaints.String()))
	}
	if err != nil {
		return engine, engineInfo{}, failed(name, err.Error(), daemonRemedy(engine.Name, err))
	}
	facts := append(strings.Split(answer, "\n"), "", "")
	hostname, _ := os.Hostname()
	found := engineInfo{version: facts[0], storage: facts[2], local: facts[1] == hostname, desktop: facts[1] == "docker-desktop"}
	return engine, found, deployers.Check{Name: name, Detail: engine.Name + " " + found.version}
}

func daemonRemedy(engine string, err error) string {
	another := ", or choose another engine with " + kindnode.ProviderVariable
	switch {
	case strings.Contains(err.Error(), "executable file not found"):
		return "install " + engine + another
	case engine == kindnode.Docker && strings.Contains(err.Error(), "permission denied"):
		return "join the docker group (sudo usermod -aG docker $USER) and log in again" + another
	case engine == kindnode.Docker:
		return "start the daemon (sudo systemctl start docker, or open Docker Desktop)" + another
	case engine == kindnode.Podman:
		return "make \"podman info\" work (on macOS: podman machine start)" + another
	}
	return "start containerd (sudo systemctl start containerd) or its virtual machine" + another
}

func checkName(ctx context.Context, engine kindnode.Engine, cluster string) deployers.Check {
	check := deployers.Check{Name: "cluster name", Detail: cluster + " is free"}
	if len(cluster) > longestName || !regexp.MustCompile(`^[a-z0-9]([a-z0-9-]|\.[a-z0-9])*$`).MatchString(cluster) {
		return misused(check.Name, fmt.Sprintf("kind cannot name a cluster %q", cluster),
			fmt.Sprintf("use at most %d lower-case letters, digits, '-' and '.'", longestName))
	}
	nodes, err := engine.Containers(ctx, clusterLabel+"="+cluster)
	if err != nil {
		return failed(check.Name, err.Error(), daemonRemedy(engine.Name, err))
	}
	if len(nodes) > 0 {
		return misused(check.Name, fmt.Sprintf("a kind cluster named %s exists, and this run did not create it", cluster),
			"choose another name with --cluster, test that one with --deployment=existing, "+
				"or remove it: kind delete cluster --name "+cluster)
	}
	return check
}

func checkImage(ctx context.Context, engine kindnode.Engine, image string) deployers.Check {
	if hasImage(ctx, engine, qualified(image)) {
		return deployers.Check{Name: "node image", Detail: image}
	}
	return deployers.Check{
		Name: "node image", Detail: image + " is not on this machine, and will be pulled",
		Remedy: fmt.Sprintf("to work offline, first run: %s pull %s", engine.Name, qualified(image)),
	}
}

func checkBuilder(engine kindnode.Engine, image nodeImage) deployers.Check {
	if engine.Name != kindnode.Docker {
		return failed("node image", "kind builds node images with Docker only, and the engine is "+engine.Name,
			"set "+kindnode.ProviderVariable+"=docker, or name a finished image with --option image=NAME")
	}
	return deployers.Check{Name: "node image", Detail: "will be built from " + image.source}
}

func checkLoad(ctx context.Context, engine kindnode.Engine, item string) deployers.Check {
	const name = "image to load"
	if isArchive(item) {
		if info, err := os.Stat(item); err != nil || !info.Mode().IsRegular() {
			return failed(name, item+" is not a file", fmt.Sprintf("make it with: %s save -o %s IMAGE", engine.Name, item))
		}
	} else if strings.HasPrefix(item, "-") || !hasImage(ctx, engine, item) {
		return failed(name, engine.Name+" has no image "+item, "build or pull it first; write an archive's name as ./NAME")
	}
	return deployers.Check{Name: name, Detail: item}
}
