package steps

import (
	"strings"
	"testing"

	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/variables"
)

func TestARunStepReadsTheProjectAndWhatItNamesOutside(t *testing.T) {
	user, jobEnv := variables.Set{"HOME=/home/me", "PATH=/nowhere", "SHELLS=/from/shell"}, job.Env{"VALUES=/etc/values.yaml"}
	for _, row := range []struct {
		step RunCommand
		want string
	}{
		{RunCommand{Command: Command{"tool", "-C", "..", "deploy"}}, "/p"},
		{RunCommand{Command: Command{"tool", "../../chart", "-f=/etc/my values.yaml"}}, "/p /chart /etc/my /etc/my values.yaml"},
		{RunCommand{Command: Command{"tool", "-c", `cat ~/a "$HOME/b" <'/c' >/out 2>>/log; ls / /dev/null`}},
			"/p /home/me/a /home/me/b /c"},
		{RunCommand{Command: Command{"tool", "-c", `cp $VALUES $SHELLS/x; curl https://example.test/y`}}, "/p /etc/values.yaml"},
		{RunCommand{Command: Command{"tool", "$(VALUES)"}}, "/p /etc/values.yaml"},
		{RunCommand{Command: Command{"tool", "/a"}, Inputs: Paths{"conf", "../../b"}}, "/p/e2e/conf /b"},
		{RunCommand{Command: Command{"tool", "/a"}, Inputs: Paths{}}, ""},
	} {
		if got := strings.Join(row.step.reads("/p", job.Step{Dir: "/p/e2e"}, user, jobEnv), " "); got != row.want {
			t.Errorf("%+v reads %q, want %q", row.step, got, row.want)
		}
	}
}
