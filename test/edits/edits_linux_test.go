// Package edits makes random edits to a project, and checks that a kept cluster gives the verdict of a new one.
package edits

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/clitest"
)

var (
	rounds = flag.Int("rounds", 20, "how many edits are tested")
	seed   = flag.Uint64("seed", 1, "what the edits follow from")
	// A new cluster costs several rounds, so in most of them the project's own account of one stands for it.
	newEvery   = flag.Int("new-every", 20, "the number of rounds after which a new cluster is really made")
	binary     = flag.String("binary", "", "a kubetest to try in place of this one")
	withInputs = flag.Bool("inputs", true, "use the key inputs, which earlier releases lack")
)

func TestAKeptClusterGivesTheVerdictOfANewOne(t *testing.T) {
	if *binary == "" {
		*binary = clitest.Binary(t)
	}
	s, out, random := clitest.NewFor(t, *binary), t.TempDir(), rand.New(rand.NewPCG(*seed, 0))
	s.Env = append(s.Env, "OUT="+out)
	p := project{source: 1, setting: 1, script: 1, conf: 1, narrow: 1, extraObject: true, narrowStep: true}
	var history []string
	check := func(round int, args ...string) {
		s.Write(out+"/observed", "")
		outcome := s.Run(append(p.flags(), args...)...)
		want, code := p.expected(), 0
		if strings.Contains(want, strconv.Itoa(broken)) {
			code = 1
		}
		if got := s.Read(out + "/observed"); got != want || outcome.Code != code {
			t.Fatalf("round %d, %q after %q: exit %d, want %d; the test saw\n%s\nwant\n%s\n%s",
				round, args, history[max(0, len(history)-6):], outcome.Code, code, got, want, outcome.Stderr)
		}
	}
	edit := func() {
		history = append(history, p.edit(random))
		p.write(s)
	}

	p.write(s)
	check(0, "--up", "--test", "--cluster=kept")
	for round := 1; round <= *rounds; round++ {
		if random.IntN(3) == 0 {
			edit()
			history = append(history, interrupt(s, random, append(p.flags(), "--test", "--cluster=kept")))
		}
		edit()
		check(round, "--test", "--cluster=kept")
		if round%*newEvery == 0 {
			check(round, "--up", "--test", "--down", "--dump=new")
		}
	}
	s.Run("--down", "--cluster=kept").Expect(0)
	clitest.Eventually(t, "the guardians of killed runs to end", func() bool { return len(s.Processes()) == 0 })
	s.AssertClean()
}

// interrupt stops a command at a random moment, and says how.
func interrupt(s *clitest.Sandbox, random *rand.Rand, args []string) string {
	signal := []syscall.Signal{syscall.SIGINT, syscall.SIGKILL}[random.IntN(2)]
	lines, after := 2+random.IntN(5), time.Duration(random.IntN(300))*time.Millisecond
	process := s.Start(args...)
	process.Await("some output", func() bool { return strings.Count(process.Output(), "\n") >= lines })
	time.Sleep(after)
	process.Signal(signal)
	process.Wait()
	return fmt.Sprintf("%v at line %d", signal, lines)
}
