package project

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// installation is one way to put the project on a cluster.
type installation struct {
	dir string
	// release is set for a chart.
	release, namespace string
	// testsAreOff says that the chart has tests which its default values leave out.
	hasChartTests, testsAreOff bool

	containers []container
	addons     []string
	// missing are the files that it names and the project lacks.
	missing []string
}

// container is what the manifests say of one.
type container struct {
	Image   string
	Command []string
}

// chooseInstallation takes kubebuilder's kustomization, or else ko's manifests, a chart, a kustomization or plain manifests.
func (p *Proposal) chooseInstallation(t *tree) installation {
	if t.kustomizationIn("config/default") != "" {
		return t.readKustomization("config/default")
	}
	var ways []installation
	for _, file := range t.files {
		if path.Base(file) == "Chart.yaml" && !t.inChart(path.Dir(file)) && decode[chart](t, file).Type != "library" {
			ways = append(ways, t.readChart(path.Dir(file)))
		}
	}
	for _, dir := range t.topKustomizations() {
		if way := t.readKustomization(dir); len(way.containers) > 0 {
			ways = append(ways, way)
		}
	}
	ways = append(ways, t.plainManifests()...)
	if len(ways) == 0 {
		p.doubtf("It found no chart, kustomization or manifests. Add a step that installs the project, such as: apply: deploy")
		return installation{}
	}
	rank := func(way installation) int {
		return slices.Index([]bool{
			way.usesKo(), way.release != "" && alike(way.release, t.name), way.release != "", path.Base(way.dir) == "default", true,
		}, true)
	}
	slices.SortStableFunc(ways, func(a, b installation) int { return cmp.Compare(rank(a), rank(b)) })
	var others []string
	for _, way := range ways[1:] {
		others = append(others, local(way.dir))
	}
	if len(others) > 0 {
		p.doubtf("It installs %s, and leaves out %s.", local(ways[0].dir), abridge(others))
	}
	return ways[0]
}

func (way *installation) usesKo() bool {
	return slices.ContainsFunc(way.containers, func(c container) bool { return isKo(c.Image) })
}

func isYAML(file string) bool { return path.Ext(file) == ".yaml" || path.Ext(file) == ".yml" }

// plainManifests returns each directory outside charts and kustomizations whose files make pods. At the top, it is each such file.
func (t *tree) plainManifests() (ways []installation) {
	at := map[string]int{}
	for _, file := range t.files {
		if !isYAML(file) || t.inChart(file) || t.inKustomization(file) {
			continue
		}
		dir := path.Dir(file)
		if dir == "." {
			dir = file
		}
		if _, seen := at[dir]; !seen {
			at[dir], ways = len(ways), append(ways, installation{dir: dir})
		}
		ways[at[dir]].readManifests(t.text(file))
	}
	return slices.DeleteFunc(ways, func(way installation) bool { return len(way.containers) == 0 })
}

var (
	usesCertManager = regexp.MustCompile(`(?m)^apiVersion: ["']?cert-manager\.io/`)
	loadBalancer    = regexp.MustCompile(`(?m)^[^#\n]*\btype: ["']?LoadBalancer\b`)
	// claim matches a manifest of one, a StatefulSet's templates, and a test's Go code.
	claim = regexp.MustCompile(`(?m)^kind: ["']?PersistentVolumeClaim\b|^  volumeClaimTemplates:|v1\.PersistentVolumeClaim`)
	// workload matches the manifests that may have containers, which spares the parser a project's CRDs.
	workload = regexp.MustCompile(`\bkind: ["']?(?:Deployment|StatefulSet|DaemonSet|Job|CronJob|Pod)\b`)
)

// noteAddons takes in what a manifest, a template or a test needs.
func (way *installation) noteAddons(text string) {
	for addon, sign := range map[string]*regexp.Regexp{"certificates": usesCertManager, "disks": claim, "loadbalancer": loadBalancer} {
		if sign.MatchString(text) && !slices.Contains(way.addons, addon) {
			way.addons = slices.Sorted(slices.Values(append(way.addons, addon)))
		}
	}
}

// podOwner is any workload: each has its pod's spec at some depth of these keys.
type podOwner struct {
	Spec, Template *podOwner
	JobTemplate    *podOwner `yaml:"jobTemplate"`
	Containers     []container
	InitContainers []container `yaml:"initContainers"`
}

func (o *podOwner) containers() []container {
	if o == nil {
		return nil
	}
	all := slices.Concat(o.Containers, o.InitContainers, o.Spec.containers(), o.Template.containers(), o.JobTemplate.containers())
	return slices.DeleteFunc(all, func(c container) bool { return c.Image == "" })
}

func (way *installation) readManifests(text string) {
	way.noteAddons(text)
	for documents := yaml.NewDecoder(strings.NewReader(text)); workload.MatchString(text); {
		var document yaml.Node
		if documents.Decode(&document) != nil {
			return
		}
		var owner podOwner
		_ = document.Decode(&owner) // another kind of object may have these keys too
		way.containers = append(way.containers, owner.containers()...)
	}
}

func abridge(names []string) string {
	const few = 4
	if len(names) > few {
		return strings.Join(names[:few], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}
