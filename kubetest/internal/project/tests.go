package project

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// testSteps are the steps that run a project's tests.
type testSteps struct {
	// programs are the main packages that the tests run, which are built into bin/ first.
	programs []string
	suites   []suite
	commands [][]string
	// envtest are the suites that start a control plane of their own, if there are others too.
	envtest []suite
}

type suite struct {
	pattern    string
	tags, args []string
	// home says that it reads ~/.kube/config, and network that it reads the address of a pod or a Service.
	home, network bool
}

var (
	stringFlag  = regexp.MustCompile(`flag\.String(?:Var)?\((?:&[\w.]+, *)?"([\w.-]+)", *(?:"([^"]*)")?`)
	readsHome   = regexp.MustCompile(`"[^"\n]*\.kube(?:/config)?"|\bRecommendedHomeFile\b`)
	readsPodIPs = regexp.MustCompile(`\.PodIP\b|\.svc(?:\.cluster\.local)?:\d`)
)

func (pkg *goPackage) usesEnvtest() bool {
	return strings.Contains(pkg.tests, `"sigs.k8s.io/controller-runtime/pkg/envtest"`)
}

func (pkg *goPackage) needsCluster() bool {
	return pkg.tests != "" && !pkg.usesEnvtest() && (len(pkg.tags) > 0 || clusterWord.MatchString(pkg.dir))
}

// chooseTests takes the tests that need a cluster, or else those of envtest, or else all.
func (p *Proposal) chooseTests(t *tree) (steps testSteps) {
	var onCluster, withEnvtest []*goPackage
	var nested []string
	for _, pkg := range t.packages {
		switch {
		case pkg.usesEnvtest():
			withEnvtest = append(withEnvtest, pkg)
		case !pkg.needsCluster():
		case slices.ContainsFunc(onCluster, func(outer *goPackage) bool { return outer.dir != "." && within(pkg.dir, outer.dir) }):
			nested = append(nested, local(pkg.dir))
		case strings.Contains(pkg.tests, `"docker-build"`): // as kubebuilder's scaffold does
			command := append([]string{"kubetest --config=none --deployment=kind --up --down --suite=" + local(pkg.dir)}, pkg.tags...)
			p.doubtf("%s builds and deploys the project itself, so it is left out. Give it a bare cluster with: %s",
				local(pkg.dir), strings.Join(command, " --tags="))
		default:
			onCluster = append(onCluster, pkg)
		}
	}
	if len(nested) > 0 {
		p.doubtf("It leaves out %s, which may need another set-up. To run them too, end the suite's path in /...", abridge(nested))
	}
	steps.suites, steps.envtest = p.suitesOf(t, onCluster, &steps), p.suitesOf(t, withEnvtest, &steps)
	steps.commands = t.toolCommands()
	switch hasTests := slices.ContainsFunc(t.packages, func(pkg *goPackage) bool { return pkg.tests != "" && !pkg.needsCluster() }); {
	case len(steps.suites) > 0, len(steps.commands) > 0:
	case len(steps.envtest) > 0:
		steps.suites, steps.envtest = steps.envtest, nil
	case p.install.hasChartTests:
	case p.install.testsAreOff:
		p.doubtf("The chart's default values turn its tests off. Turn them on with set or values, and add the step helm-test: %s.",
			p.install.release)
	case hasTests:
		p.doubtf("It found no tests that use a cluster, so it runs all the Go tests once the project is ready.")
		steps.suites = []suite{{pattern: "./..."}}
	default:
		p.doubtf("It found no tests. Add a step such as: test: ./smoke.sh. Until then, --test runs kubetest's own suites.")
	}
	return steps
}

// suitesOf returns a step for each package, or one for those that make up a directory's tests and are run alike.
func (p *Proposal) suitesOf(t *tree, packages []*goPackage, steps *testSteps) (suites []suite) {
	var dirs []string
	for _, pkg := range packages {
		dirs = append(dirs, pkg.dir)
		s := suite{pattern: local(pkg.dir), tags: pkg.tags}
		if !pkg.usesEnvtest() {
			s.home, s.network = readsHome.MatchString(pkg.tests), readsPodIPs.MatchString(pkg.tests)
			s.args = p.argumentsOf(t, pkg, steps)
			p.install.noteAddons(pkg.tests)
		}
		suites = append(suites, s)
	}
	if len(suites) < 2 {
		return suites
	}
	parent, whole := commonDir(dirs), suites[0]
	whole.pattern = local(parent) + "/..."
	for _, s := range suites {
		if !slices.Equal(s.args, whole.args) || !slices.Equal(s.tags, whole.tags) {
			return suites
		}
		whole.home, whole.network = whole.home || s.home, whole.network || s.network
	}
	// Unit tests may come along, but no package that needs a cluster and was left out.
	if parent == "." || slices.ContainsFunc(t.packages, func(pkg *goPackage) bool {
		return within(pkg.dir, parent) && !slices.Contains(packages, pkg) && (pkg.needsCluster() || pkg.usesEnvtest())
	}) {
		return suites
	}
	return []suite{whole}
}

// argumentsOf answers the flags by which tests ask for their cluster and for the project's programs.
func (p *Proposal) argumentsOf(t *tree, pkg *goPackage, steps *testSteps) (args []string) {
	programs := t.programs()
	for _, flag := range stringFlag.FindAllStringSubmatch(pkg.tests, -1) {
		name, preset := flag[1], flag[2]
		at := slices.IndexFunc(programs, func(dir string) bool { return path.Base(dir) == preset })
		switch {
		case squeezed(name) == "kubeconfig":
			args = append(args, "-"+name+"=$(KUBECONFIG)")
		case name == "namespace" && preset != "":
			p.install.namespace = preset
		case at >= 0 && (strings.Contains(name, "bin") || strings.Contains(name, "path")):
			binary, _ := filepath.Rel(pkg.dir, "bin/"+preset) // both are within the project
			args = append(args, "-"+name+"="+binary)
			if !slices.Contains(steps.programs, local(programs[at])) {
				steps.programs = append(steps.programs, local(programs[at]))
			}
		}
	}
	return args
}
