package project

import (
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	program = "package main\nfunc main() {}\n"
	envtest = "package a\nimport \"sigs.k8s.io/controller-runtime/pkg/envtest\"\n"
)

func goMod(api string) string { return "module example.com/shop/v2\nrequire k8s.io/api " + api + "\n" }

func deployment(container string) string {
	return "apiVersion: apps/v1\nkind: Deployment\nspec: {template: {spec: {containers: [" + container + "]}}}\n"
}

// project is files, the job that they give less its comments, and a part of each doubt.
type project struct {
	files  map[string]string
	job    string
	doubts []string
}

func projects() map[string]project {
	return map[string]project{
		"kubebuilder": {map[string]string{
			"go.mod": goMod("v0.36.1"), "cmd/main.go": program,
			"Dockerfile": "FROM golang AS b\nCOPY . .\nRUN X=1 \\\n go build -o manager cmd/main.go\n" +
				"FROM scratch\nWORKDIR /\nCOPY --from=b /w/manager .\nENTRYPOINT [\"/manager\"]\n",
			"config/default/kustomization.yaml": "resources: [../manager, ../certificate.yaml, ../crd.yaml]\n#- ../balancer.yaml\n",
			"config/manager/kustomization.yaml": "resources: [manager.yaml]\n" +
				"images: [{name: controller, newName: example.com/shop, newTag: v1}]\n",
			"config/manager/manager.yaml":   "kind: Namespace\n---\n" + deployment("{image: 'controller:latest', command: [/manager]}"),
			"config/certificate.yaml":       "apiVersion: cert-manager.io/v1\nkind: Issuer\n",
			"config/balancer.yaml":          "spec:\n  type: LoadBalancer\n",
			"internal/controller/a_test.go": envtest, "internal/webhook/v1/a_test.go": envtest,
			"test/e2e/a_test.go": "//go:build e2e\npackage e2e\nvar _ = exec.Command(\"make\", \"docker-build\")\n",
		}, `
extract: v1.36.8
pull: true
addons: [certificates]
images:
  example.com/shop:v1: ./cmd:/manager
steps:
  - apply: ./config/default
  - suite: ./internal/...`, []string{"config/crd.yaml, which is not there", "--suite=./test/e2e --tags=e2e"}},

		"ko": {map[string]string{
			"go.mod": goMod("v0.0.0") + "replace k8s.io/api => k8s.io/api v0.27.3\n", "cmd/api/main.go": program,
			"config/api.yaml":            deployment("{image: 'ko://example.com/shop/v2/cmd/api'}"),
			"config/front.yaml":          "kind: Service\nspec:\n  type: LoadBalancer\n",
			"chart/Chart.yaml":           "name: shop\n",
			"test/e2e/a_test.go":         "package e2e\nvar _, _ = filepath.Join(home, \".kube\", \"config\"), pod.Status.PodIP\n",
			"test/e2e/b_test.go":         "package e2e\nvar claim corev1.PersistentVolumeClaim\n",
			"test/e2e/upgrade/a_test.go": "package upgrade\n", "pkg/a_test.go": envtest,
			"tools/go.mod": "module tools\n", "tools/e2e/a_test.go": "package e2e\n",
		}, `
extract: v1.32.3
pull: true
addons: [disks, loadbalancer]
steps:
  - apply: ./config
  - suite: ./test/e2e
    home: private
    network: cluster
profiles:
  envtest:
    deployment: envtest
    steps:
      - suite: ./pkg`, []string{"Kubernetes v1.27", "leaves out ./chart", "leaves out ./test/e2e/upgrade"}},

		"a chart alone": {map[string]string{
			"Chart.yaml":                "name: Web\nappVersion: 1.10\n",
			"values.yaml":               "image:\n  repository: nginx\n  tag: \"\"\ntls:\n  enabled: false\n  image: helper\n",
			"templates/issuer.yaml":     "{{- if .Values.tls.enabled }}\napiVersion: cert-manager.io/v1\n{{- end }}\n",
			"templates/tests/pod.yaml":  "annotations:\n  \"helm.sh/hook\": test\n",
			"charts/library/Chart.yaml": "name: library\n",
		}, `
pull: true
steps:
  - {helm: ., release: web, namespace: default}
  - {helm-test: web, namespace: default}`, []string{"pulls them: nginx:1.10."}},

		"a chart, and tests with flags": {map[string]string{
			"go.mod": goMod("v0.34.1"), "cmd/cli/main.go": program, "cmd/server/main.go": program,
			"docker/server.Dockerfile": "FROM scratch\nCOPY dist/server /usr/local/bin/\nENTRYPOINT [\"server\"]\n",
			"helm/shop/Chart.yaml":     "name: shop\n",
			"helm/shop/values.yaml":    "image:\n  registry: docker.io\n  repository: acme/shop-server\n  tag: 1.2.0\n",
			"it/a_test.go": "//go:build integration && !windows\npackage it\nvar a = flag.String(\"kubeconfig\", \"\", \"\")\n" +
				"var b = flag.String(\"namespace\", \"store\", \"\")\nfunc init() { flag.StringVar(&c, \"cli-bin\", \"cli\", \"\") }\n",
		}, `
extract: v1.34.3
pull: true
images:
  docker.io/acme/shop-server:1.2.0: ./cmd/server:/usr/local/bin/server
steps:
  - {helm: ./helm/shop, release: shop, namespace: store}
  - run: [go, build, -o, bin/, ./cmd/cli]
  - suite: ./it
    tags: [integration]
    args: [-kubeconfig=$(KUBECONFIG), -cli-bin=../bin/cli]`, nil},

		"a Dockerfile": {map[string]string{
			"build/Dockerfile": "FROM python\nCOPY app.py /\nCMD [\"python\", \"/app.py\"]\n", "app.py": "",
			"my #1: deploy/data.yaml": "kind: PersistentVolumeClaim\n",
			"my #1: deploy/web.yaml":  deployment("{image: 'acme/web:dev'}, {image: redis}"),
		}, `
pull: true
addons: [disks]
images:
  acme/web:dev: {dockerfile: build/Dockerfile, context: .}
steps:
  - apply: "./my #1: deploy"`, []string{"pulls them: redis.", "found no tests"}},

		"chainsaw and kuttl": {map[string]string{
			"go.mod": goMod("v0.34.1"), "pkg/a_test.go": envtest,
			"chart/Chart.yaml":                 "name: shop\n",
			"tests/e2e/a/chainsaw-test.yaml":   "",
			"tests/e2e/b/c/chainsaw-test.yaml": "",
			"tests/kind.yaml":                  "apiVersion: kuttl.dev/v1beta1\nkind: TestSuite\ntestDirs: [./tests/old/]\n",
			"tests/old/a/01-assert.yaml":       "apiVersion: kuttl.dev/v1beta1\nkind: TestAssert\n",
		}, `
extract: v1.34.3
pull: true
steps:
  - {helm: ./chart, release: shop, namespace: default}
  - test: [chainsaw, test, ./tests/e2e, --report-format=JUNIT-TEST, --report-path=$(ARTIFACTS)]
  - test: [kubectl, kuttl, test, ./tests/old, --start-kind=false, --report=xml, --artifacts-dir=$(ARTIFACTS)]
profiles:
  envtest:
    deployment: envtest
    steps:
      - suite: ./pkg`, nil},

		"a chart whose tests are off": {map[string]string{
			"Chart.yaml": "name: web\n", "values.yaml": "auth:\n  enabled: false\n",
			"templates/tests/pod.yaml": "{{- if .Values.auth.enabled }}\nannotations:\n  helm.sh/hook: test\n{{- end }}\n",
		}, `
pull: true
steps:
  - {helm: ., release: web, namespace: default}`, []string{"turn its tests off"}},

		"nothing": {nil, "\npull: true", []string{"found no chart", "found no tests"}},
	}
}

var comment = regexp.MustCompile(`(?m)^#.*\n| +# .*`)

func TestTheJobOfEachKindOfProject(t *testing.T) {
	for name, project := range projects() {
		for _, save := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			files := fstest.MapFS{}
			for file, text := range project.files {
				files[file] = &fstest.MapFile{Data: []byte(save(text))}
			}
			p, err := Propose(files, "web")
			if err != nil {
				t.Fatal(err)
			}
			if got := comment.ReplaceAllString(p.YAML("linux"), ""); got != project.job[1:]+"\n" {
				t.Errorf("%s: got\n%swant%s", name, got, project.job)
			}
			if len(p.Doubts) != len(project.doubts) {
				t.Fatalf("%s: the doubts are %q", name, p.Doubts)
			}
			for i, want := range project.doubts {
				if !strings.Contains(p.Doubts[i], want) {
					t.Errorf("%s: %q is not in %q", name, want, p.Doubts[i])
				}
			}
		}
	}
}
