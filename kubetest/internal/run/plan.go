package run

import (
	"slices"

	"github.com/kubetest/kubetest/deployers"
)

// Plan is a run as data. Stages run in order, and the steps of a stage together.
type Plan struct {
	// Work ends early on a signal, on the timeout, or when a step fails that the rest depends on.
	Work []Stage
	// Teardown runs whatever became of Work.
	Teardown []Stage
}

// Stage is a set of steps that do not depend on one another.
type Stage []Step

// Step is one case of junit_runner.xml.
type Step struct {
	Name    string
	Action  Action
	Cluster string  // empty if the step is not about one cluster
	Script  *Script // with runScript
	// Subject is the directory of a dump, or the moment of a resource list.
	Subject string
}

// Action is what a step does.
type Action string

const (
	checkBucket    Action = "check-bucket"
	build          Action = "build"
	stage          Action = "stage"
	extract        Action = "extract"
	enterTree      Action = "enter-tree"
	checkTimeout   Action = "check-timeout"
	selectSpecs    Action = "select"
	prepare        Action = "prepare"
	removePrevious Action = "remove-previous"
	listResources  Action = "list-resources"
	up             Action = "up"
	attach         Action = "attach"
	checkUp        Action = "check-up"
	installAddons  Action = "addons"
	runSuite       Action = "suite"
	runScript      Action = "script"
	dumpLogs       Action = "dump"
	down           Action = "down"
	diffResources  Action = "diff-resources"
	save           Action = "save"
	publish        Action = "publish"
	upload         Action = "upload"
)

// The moments at which resources are listed, as the old kubetest named them.
const (
	listBefore = "Before"
	listUp     = "Up"
	listDown   = "Down"
	listAfter  = "After"
)

// blocks reports whether the rest of the work is pointless once the step has failed.
func (s Step) blocks() bool {
	if s.Action == runScript {
		return s.Script.Kind == Setup
	}
	return !slices.Contains([]Action{runSuite, listResources, dumpLogs}, s.Action)
}

// NewPlan makes the plan for a Config. It does no I/O.
func NewPlan(c Config) Plan {
	return Plan{Work: workStages(c), Teardown: teardownStages(c)}
}

func workStages(c Config) []Stage {
	p := planner{clusters: c.Clusters.Names}
	creates := c.Up && len(c.Clusters.Names) > 0
	attaches := !c.Up && !c.Clusters.Kept && (c.HasTests() || c.Down && c.Clusters.Replace)
	deployer := c.Clusters.Deployer
	// Upstream's suite follows the version of the cluster, which must be known first.
	upstream := c.Suite != nil && c.Suite.Source.Kubernetes
	selection := Step{Name: "SelectSpecs", Action: selectSpecs}

	builds := c.Release.Build.Command() != nil
	p.once(c.Upload != nil || c.Release.Stage != nil || c.Release.Publish != nil || c.Release.Save != nil || c.Release.Load != nil, Step{Name: "CheckBucket", Action: checkBucket})
	p.once(builds, Step{Name: "Build", Action: build})
	p.once(c.Release.Stage != nil, Step{Name: "Stage", Action: stage})
	var first Stage
	if c.Release.Chosen && !builds || creates && implements[deployers.BinaryUser](deployer) {
		first = append(first, Step{Name: "Extract", Action: extract})
	}
	if c.Tree.Dir != "" {
		p.once(len(first) > 0, first...)
		p.once(true, Step{Name: "GetDeployer", Action: enterTree})
		first = nil
	}
	if c.Suite != nil && !upstream {
		first = append(first, selection)
	}
	p.once(len(first) > 0, first...)
	previous := Step{Name: "TearDown Previous", Action: removePrevious}
	p.each(creates && c.Clusters.Predecessor, previous) // Prepare needs its name
	checked := implements[deployers.Preflighter](deployer) || implements[deployers.Leaser](deployer)
	p.each(creates && (checked || c.Clusters.Replace || c.CheckLeaks) || attaches && checked, Step{Name: "Prepare", Action: prepare})
	p.once(upstream && (c.Up || c.Release.Chosen), selection)

	p.each(creates && c.Clusters.Replace && !c.Clusters.Predecessor, previous)
	p.list(c.CheckLeaks, listBefore)
	p.each(creates, Step{Name: "Up", Action: up})
	p.each(attaches, Step{Name: "Attach", Action: attach})
	p.each(c.Clusters.Kept && c.HasTests(), Step{Name: "IsUp", Action: checkUp})
	p.once(upstream && !c.Up && !c.Release.Chosen, selection)
	p.each(len(c.Clusters.Addons) > 0 || c.Clusters.AutoAddons, Step{Name: "Addons", Action: installAddons})
	p.scripts(c.Scripts, AfterUp)
	p.list(c.CheckLeaks, listUp)
	p.each(c.PreTestDump != "", Step{Name: "pre-test DumpClusterLogs", Action: dumpLogs, Subject: c.PreTestDump})

	p.scripts(c.Scripts, BeforeSuite)
	p.once(c.Suite != nil, Step{Name: "Test", Action: runSuite})
	p.scripts(c.Scripts, AfterSuite)
	return p.stages
}

// teardownStages holds every step that may be needed; one that turns out not to be is left out then.
func teardownStages(c Config) []Stage {
	p := planner{clusters: c.Clusters.Names}
	p.scripts(c.Scripts, BeforeDown)
	p.each(true, Step{Name: "DumpClusterLogs", Action: dumpLogs})
	p.list(c.CheckLeaks, listDown)
	p.each(c.Up || c.Down, Step{Name: "TearDown", Action: down})
	p.once(c.Up && !c.Down && c.Release.Save != nil, Step{Name: "Save Cluster State", Action: save})
	p.list(c.CheckLeaks, listAfter)
	p.each(c.CheckLeaks, Step{Name: "diffResources", Action: diffResources})
	p.once(c.Release.Publish != nil, Step{Name: "Publish version", Action: publish})
	p.scripts(c.Scripts, AfterDown)
	p.once(c.Clusters.Replace, Step{Name: "Timeout", Action: checkTimeout})
	return p.stages
}

type planner struct {
	clusters []string
	stages   []Stage
}

func (p *planner) once(wanted bool, steps ...Step) {
	if wanted {
		p.stages = append(p.stages, steps)
	}
}

// each adds a stage that does the step for every cluster.
func (p *planner) each(wanted bool, step Step) {
	var steps Stage
	for _, step.Cluster = range p.clusters {
		steps = append(steps, step)
	}
	p.once(wanted && len(steps) > 0, steps...)
}

func (p *planner) list(wanted bool, moment string) {
	p.each(wanted, Step{Name: "listResources " + moment, Action: listResources, Subject: moment})
}

func (p *planner) scripts(scripts []Script, when When) {
	for _, script := range scripts {
		p.each(script.When == when, Step{Name: script.Name, Action: runScript, Script: &script})
	}
}
