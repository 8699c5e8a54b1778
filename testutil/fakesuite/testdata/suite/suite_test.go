package suite

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/reporters"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

var (
	file  = fakesuite.File(os.Getenv(fakesuite.Variable))
	shape fakesuite.Shape

	reportDir = flag.String("report-dir", "", "")
)

func TestMain(m *testing.M) {
	data, err := os.ReadFile(string(file))
	must(err)
	must(json.Unmarshal(data, &shape))
	for _, name := range []string{"kubeconfig", "provider", "kubectl-path", "disable-log-dump"} {
		flag.String(name, "", "")
	}
	code := m.Run()
	if shape.Exit != nil {
		code = *shape.Exit
	}
	os.Exit(code)
}

func TestShape(t *testing.T) {
	config, _ := ginkgo.GinkgoConfiguration()
	if shape.Eager && os.Getenv("KUBETEST_CLUSTER") == "" {
		t.Fatal("no server was given")
	}
	if shape.Skips {
		t.Skip("not today")
	}
	declare(shape.Specs)
	if !config.DryRun {
		declare(shape.Extra)
	}
	ginkgo.BeforeSuite(func(ctx context.Context) { act(ctx, fakesuite.Node{Text: "BeforeSuite", Do: shape.BeforeSuite}) })
	ginkgo.AfterSuite(func(ctx context.Context) { act(ctx, fakesuite.Node{Text: "AfterSuite", Do: shape.AfterSuite}) })
	if shape.Stream && !config.DryRun {
		ginkgo.ReportBeforeEach(func(report types.SpecReport) { stream(report, false) })
		ginkgo.ReportAfterEach(func(report types.SpecReport) { stream(report, true) })
	}
	description := fakesuite.Description
	if shape.Upstream {
		description = "Kubernetes e2e suite"
	}
	if *reportDir != "" {
		ginkgo.ReportAfterSuite("JUnit", func(report types.Report) {
			must(reporters.GenerateJUnitReport(report, filepath.Join(*reportDir, "junit_01.xml")))
		})
	}
	ginkgo.RunSpecs(t, description)
}

func runner() *control.Client { return control.NewClient(os.Getenv(control.Variable)) }

func stream(report types.SpecReport, ended bool) {
	data, err := json.Marshal(report)
	must(err)
	must(runner().Progress(context.Background(), control.Progress{Ended: ended, Report: data}))
}

func declare(nodes []fakesuite.Node) {
	for _, node := range nodes {
		args := []any{ginkgo.Label(node.Labels...), types.CodeLocation{FileName: "/src/shape.go", LineNumber: node.Line}}
		for decorator, wanted := range map[any]bool{ginkgo.Ordered: node.Ordered, ginkgo.Serial: node.Serial, ginkgo.Pending: node.Pending, ginkgo.Focus: node.Focus} {
			if wanted {
				args = append(args, decorator)
			}
		}
		if len(node.Children) > 0 {
			ginkgo.Describe(node.Text, append(args, func() { declare(node.Children) })...)
			continue
		}
		ginkgo.It(node.Text, append(args, func(ctx context.Context) {
			trace(node, false)
			defer trace(node, true)
			time.Sleep(node.Sleep)
			act(ctx, node)
		})...)
	}
}

func trace(node fakesuite.Node, ended bool) {
	step := fakesuite.Step{Text: node.Text, Tag: node.Tag, Ended: ended, Cluster: os.Getenv("KUBETEST_CLUSTER"), PID: os.Getpid()}
	if node.Do == fakesuite.Print {
		step.Args = os.Args
	}
	out, err := os.OpenFile(string(file)+".trace", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(err)
	defer out.Close()
	must(json.NewEncoder(out).Encode(step))
}

func act(ctx context.Context, node fakesuite.Node) {
	nth := func(n int) bool {
		return len(slices.DeleteFunc(file.Begun(), func(text string) bool { return text != node.Text })) == n
	}
	switch do := node.Do; {
	case do == fakesuite.Fail, do == fakesuite.FailOnce && nth(1), do == fakesuite.FailSecond && nth(2):
		fmt.Fprintln(ginkgo.GinkgoWriter, "about to fail")
		ginkgo.Fail("wanted 2\ngot 3")
	case do == fakesuite.Skip:
		ginkgo.Skip("needs a moon")
	case do == fakesuite.Panic:
		panic("out of cheese")
	case do == fakesuite.Crash:
		go panic("freed twice")
		<-ctx.Done()
	case do == fakesuite.Exit:
		syscall.Exit(0)
	case do == fakesuite.Hang, do == fakesuite.HangOnce && nth(1):
		<-ctx.Done()
	case do == fakesuite.Deaf:
		time.Sleep(time.Hour)
	case do == fakesuite.Freeze:
		must(syscall.Kill(os.Getpid(), syscall.SIGSTOP))
		select {}
	case do == fakesuite.Print:
		fmt.Fprintln(ginkgo.GinkgoWriter, "writer of", node.Text)
		fmt.Print("stdout of ", node.Text)
	case do == fakesuite.Flood:
		block := strings.Repeat("x", 1<<20)
		for range node.Bytes / len(block) {
			fmt.Print(block)
		}
		fmt.Fprintln(ginkgo.GinkgoWriter, strings.Repeat("y", min(node.Bytes, 8<<20)), "the last words")
		ginkgo.Fail("drowned")
	case do == fakesuite.Stray:
		cmd := exec.Command("sleep", "600")
		cmd.Stdout, cmd.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: true}
		must(cmd.Start())
	case do == fakesuite.Measure:
		ginkgo.AddReportEntry(control.MeasurementEntry, control.Measurement{Name: "startup/p99", Value: 1.5, Unit: "s", Limit: 5})
	case do == fakesuite.Ask:
		info, err := runner().Info(ctx)
		must(err)
		fmt.Fprintln(ginkgo.GinkgoWriter, "deployment:", info.Deployment)
	case do == fakesuite.JUnit:
		report := fmt.Sprintf(`<testsuite><testcase name="%d"/></testsuite>`, os.Getpid())
		must(os.WriteFile(filepath.Join(os.Getenv("ARTIFACTS"), "junit_own.xml"), []byte(report), 0o644))
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
