package edits

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// project is the state of the files, and of the command line. Its values are 1, 2 or broken.
type project struct {
	source, setting, script, conf, narrow int
	// mode is the file's variable and flag the one that is typed. 0 is none.
	mode, flag int
	// These say whether an object and two steps are there, and whether the run step comes first.
	extraObject, extraApply, narrowStep, installFirst bool
}

// broken is the value on which the test fails.
const broken = 3

// edit changes one thing, and names it.
func (p *project) edit(random *rand.Rand) string {
	values := map[string]*int{
		"source": &p.source, "setting": &p.setting, "script": &p.script, "conf": &p.conf,
		"narrow": &p.narrow, "mode": &p.mode, "flag": &p.flag,
	}
	switches := map[string]*bool{
		"extraObject": &p.extraObject, "extraApply": &p.extraApply, "narrowStep": &p.narrowStep, "installFirst": &p.installFirst,
	}
	names := slices.Concat(slices.Sorted(maps.Keys(values)), slices.Sorted(maps.Keys(switches)), []string{"nothing"})
	name := names[random.IntN(len(names))]
	if value, ok := values[name]; ok {
		choices := []int{1, 1, 2, 2, broken}
		if name == "mode" || name == "flag" {
			choices = append(choices, 0, 0)
		}
		choices = slices.DeleteFunc(choices, func(choice int) bool { return choice == *value })
		*value = choices[random.IntN(len(choices))]
	} else if on, ok := switches[name]; ok {
		*on = !*on
	}
	return name
}

func when(wanted bool, text string) string {
	if wanted {
		return text
	}
	return ""
}

func (p project) flags() []string {
	return strings.Fields(when(p.flag > 0, fmt.Sprint("--env=MODE=", p.flag)))
}

func (p project) write(s *clitest.Sandbox) {
	const install = "  - {run: ./install.sh, cleanup: [kubectl, delete, --ignore-not-found, configmap, installed]}\n"
	s.Write("kubetest.yaml", "nodes: 1\nimages: {'app:dev': '.:/app'}\n"+when(p.mode > 0, fmt.Sprintf("env: {MODE: %d}\n", p.mode))+
		"steps:\n"+when(p.narrowStep, narrowStep+when(*withInputs, "    inputs: [narrow]\n"))+
		when(p.installFirst, install)+"  - apply: config\n"+when(p.extraApply, "  - apply: extra.yaml\n")+
		when(!p.installFirst, install)+"  - test: ./observe.sh\n")
	s.Write("go.mod", "module example.test/app\ngo 1.22\n")
	s.Write("main.go", fmt.Sprintf(program, p.source))
	s.Write("config/app.yaml", fmt.Sprintf(manifests, p.setting)+when(p.extraObject, configMap("object")))
	s.Write("extra.yaml", configMap("step"))
	s.Write("install.sh", fmt.Sprintf(installer, p.script))
	s.Write("deploy/conf", fmt.Sprint(p.conf))
	s.Write("narrow", fmt.Sprint(p.narrow))
	s.Write("observe.sh", observer)
}

// expected is what observer sees on a new cluster.
func (p project) expected() string {
	installed, ran := fmt.Sprintf("%d.%d.%d", p.script, p.conf, cmp.Or(p.flag, p.mode)), fmt.Sprintf("%d.%d", p.source, p.setting)
	return fmt.Sprintf("installed=%s\n%s%ssettings=%d\n%spod=%s\njob=%s\nprocess=%s\n", installed,
		when(p.narrowStep, fmt.Sprintf("narrow=%d\n", p.narrow)), when(p.extraObject, "object=1\n"), p.setting,
		when(p.extraApply, "step=1\n"), ran, ran, installed)
}

func configMap(name string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {VALUE: '1'}}\n"
}

const (
	narrowStep = `  - run: [sh, -c, 'kubectl create configmap narrow --from-literal=VALUE=$(cat narrow)']
    cleanup: [kubectl, delete, --ignore-not-found, configmap, narrow]
`
	program = `package main

import (
	"os"
	"time"
)

func main() {
	println("%d." + os.Getenv("VALUE"))
	if len(os.Args) == 1 {
		time.Sleep(time.Hour)
	}
}
`
	manifests = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {VALUE: '%d'}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec: {containers: [{name: app, image: 'app:dev', envFrom: [{configMapRef: {name: settings}}]}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: app, image: 'app:dev', command: [/app, once], envFrom: [{configMapRef: {name: settings}}]}]
`
	// installer reads a file that its step does not name, and leaves a process running. That is known by a variable, since ids are reused.
	installer = `#!/bin/sh -e
grep -q server: "$KUBECONFIG"
value=%d.$(cat deploy/conf).${MODE:-0}
STARTED="$OUT/$KUBETEST_CLUSTER=$value" sleep 3600 &
kubectl create configmap installed --from-literal=VALUE="$value"
`
	observer = `#!/bin/sh -e
grep -q server: "$KUBECONFIG"
{
  kubectl get configmaps --field-selector=metadata.name!=kube-root-ca.crt \
    -o 'jsonpath={range .items[*]}{.metadata.name}={.data.VALUE}{"\n"}{end}'
  echo "pod=$(kubectl logs --follow deployment/app --limit-bytes=3)"
  echo "job=$(kubectl logs job/once)"
  grep -hszF "STARTED=$OUT/$KUBETEST_CLUSTER=" /proc/[0-9]*/environ | tr '\0' '\n' | sed 's/.*=/process=/'
} >"$OUT/observed"
! grep 3 "$OUT/observed"
`
)
