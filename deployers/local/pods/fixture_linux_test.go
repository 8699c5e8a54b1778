package pods_test

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/local"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// patience only turns a hang into a message.
const patience = 3 * time.Minute

func TestMain(m *testing.M) { os.Exit(deployertest.Main(m, local.Definition().Roles...)) }

// fixture is a cluster that has the image app:latest, simulates pause, and pulls all else from a registry of its own.
type fixture struct {
	ref         deployers.Ref
	deployer    deployers.Deployer
	client      kubernetes.Interface
	kubectlPath string
	registry    *httptest.Server
}

func newFixture(t *testing.T) (f fixture) {
	binaries := clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubectl")
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	f.registry = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	t.Cleanup(f.registry.Close)
	f.ref, _, f.deployer = deployertest.Up(t, deployertest.Config{
		Definition: local.Definition(), Options: deployers.Options{"pull": "true", "registry-mirror": f.registry.URL},
		Spec: deployers.Spec{
			Binaries: binaries, Nodes: 1, Images: []string{"app:latest"},
			Simulate: deployers.Simulation{Rules: []deployers.SimulationRule{{Image: "pause"}}},
		},
	})
	f.client, f.kubectlPath = must(kube.Client(f.ref.Kubeconfig()))(t), binaries["kubectl"]
	f.load(t, "app:latest", "65532:65532", "first")
	return f
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// appImage is an image of testdata/app, whose variable BUILD is build.
func appImage(t *testing.T, user, build string) v1.Image {
	program := must(os.ReadFile(clitest.Build(t, "./deployers/local/pods/testdata/app", "pods-app", "-tags=netgo")))(t)
	var layer bytes.Buffer
	files := tar.NewWriter(&layer)
	check(t, files.WriteHeader(&tar.Header{Name: "bin/app", Mode: 0o755, Size: int64(len(program))}))
	must(files.Write(program))(t)
	check(t, files.Close())
	image := must(mutate.AppendLayers(empty.Image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer)))(t)
	config := v1.Config{Entrypoint: []string{"app"}, Cmd: []string{"serve"}, User: user, Env: []string{"BUILD=" + build}}
	return must(mutate.Config(image, config))(t)
}

func (f fixture) push(t *testing.T, path, build string) {
	tag := must(name.NewTag(f.registry.Listener.Addr().String() + "/" + path))(t)
	check(t, remote.Write(tag, appImage(t, "", build), remote.WithAuth(&authn.Basic{Username: "me", Password: "right"})))
}

// noticed waits for the daemon to give a notice.
func (f fixture) noticed(t *testing.T, text string) {
	t.Helper()
	eventually(t, func() string {
		return string(must(os.ReadFile(filepath.Join(f.ref.StateDir, "local", "logs", "local.log")))(t))
	}, text)
}

func (f fixture) load(t *testing.T, imageName, user, build string) {
	image := appImage(t, user, build)
	archive := filepath.Join(t.TempDir(), "image.tar")
	check(t, tarball.WriteToFile(archive, must(name.ParseReference(imageName))(t), image))
	loader := deployertest.As[deployers.ImageLoader](t, f.deployer, f.ref)
	check(t, loader.LoadImages(t.Context(), f.ref, []deployers.Image{{Name: imageName, Archive: archive}}))
}

func (f fixture) command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, f.kubectlPath,
		append([]string{"--kubeconfig=" + f.ref.Kubeconfig(), "--cache-dir=" + filepath.Join(f.ref.StateDir, "kubectl")}, args...)...)
}

// kubectl returns all that kubectl prints and, if it fails, its exit code.
func (f fixture) kubectl(t *testing.T, stdin string, args ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	command := f.command(ctx, args...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	if err != nil {
		return fmt.Sprintf("%s[%v]", output, err)
	}
	return string(output)
}

func (f fixture) create(t *testing.T, manifests string) {
	t.Helper()
	if output := f.kubectl(t, manifests, "create", "--validate=false", "-f", "-"); strings.HasSuffix(output, "]") {
		t.Fatal(output)
	}
}

// run creates a pod from the YAML of its spec. Its containers are of app:latest unless they say otherwise.
func (f fixture) run(t *testing.T, podName, spec string) {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: podName, Labels: map[string]string{"app": podName}}}
	check(t, yaml.UnmarshalStrict([]byte(spec), &pod.Spec))
	for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			list[i].Name, list[i].Image = cmp.Or(list[i].Name, "main"), cmp.Or(list[i].Image, "app")
		}
	}
	must(f.client.CoreV1().Pods("default").Create(t.Context(), pod, metav1.CreateOptions{}))(t)
}

func expect(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in: %s", want, got)
		}
	}
}

// eventually waits until what look returns holds all that is wanted.
func eventually(t *testing.T, look func() string, wanted ...string) {
	t.Helper()
	var got string
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		got = look()
		return !slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(got, want) }), nil
	})
	if err != nil {
		t.Fatalf("want %q in: %s", wanted, got)
	}
}

// await waits for words in a pod's status, which it sees as YAML without line breaks, or in its events.
func (f fixture) await(t *testing.T, pod string, wanted ...string) {
	t.Helper()
	eventually(t, func() string {
		object, err := f.client.CoreV1().Pods("default").Get(t.Context(), pod, metav1.GetOptions{})
		if err != nil {
			return err.Error()
		}
		text := strings.Join(strings.Fields(string(must(yaml.Marshal(object.Status))(t))), " ")
		for _, event := range must(f.client.CoreV1().Events("default").List(t.Context(), metav1.ListOptions{
			FieldSelector: "involvedObject.name=" + pod,
		}))(t).Items {
			text += "\n" + event.Reason + ": " + event.Message
		}
		return text
	}, wanted...)
}

const ready = `status: "True" type: Ready`

func (f fixture) logs(t *testing.T, pod string, options corev1.PodLogOptions) string {
	stream, err := f.client.CoreV1().Pods("default").GetLogs(pod, &options).Stream(t.Context())
	if err != nil {
		return err.Error()
	}
	defer stream.Close()
	return string(must(io.ReadAll(stream))(t))
}

// forward returns an address that leads to a pod's port 8080, and what kubectl prints from then on.
func (f fixture) forward(t *testing.T, pod string) (address string, output io.Reader) {
	ctx, stop := context.WithTimeout(t.Context(), patience)
	command := f.command(ctx, "port-forward", "--address=127.0.0.1", pod, ":8080")
	lines := bufio.NewReader(must(command.StdoutPipe())(t))
	command.Stderr = command.Stdout
	t.Cleanup(func() { stop(); _ = command.Wait() })
	check(t, command.Start())
	for {
		if rest, found := strings.CutPrefix(must(lines.ReadString('\n'))(t), "Forwarding from "); found {
			return strings.Fields(rest)[0], lines
		}
	}
}

// in runs the image's program in a pod.
func (f fixture) in(t *testing.T, pod string, args ...string) string {
	return f.kubectl(t, "", append([]string{"exec", pod, "--container=main", "--", "app"}, args...)...)
}
