// The tests named TestBad... fail, each in its own way.
package plain

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/fakesuite/testdata/project/lib"
	"github.com/kubetest/kubetest/testutil/fakesuite/testdata/project/note"
)

func TestMain(m *testing.M) {
	note.Ran("TestMain")
	if os.Getenv("MAIN") == "runs nothing" {
		return
	}
	code := m.Run()
	if os.Getenv("MAIN") == "fails" {
		code = 7
	}
	os.Exit(code)
}

func TestBadError(t *testing.T) {
	t.Log("before")
	t.Error("wanted 2\ngot 3")
	t.Log("after")
}

func TestBadExit(*testing.T) { syscall.Exit(0) }

func TestBadGoroutine(*testing.T) {
	go panic("freed twice")
	time.Sleep(time.Hour)
}

func TestBadHang(t *testing.T) {
	t.Run("inner", func(*testing.T) {
		go func() {
			for stacks := make([]byte, 1<<20); !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("[sleep")); {
				runtime.Gosched()
			}
			note.Ran("hang")
		}()
		time.Sleep(time.Hour)
	})
}

func TestBadPanic(t *testing.T) {
	t.Run("fine", func(*testing.T) {})
	t.Run("inner", func(*testing.T) { panic("out of cheese") })
}

func TestBadParent(t *testing.T) {
	t.Run("fine", func(*testing.T) {})
	t.Fatal("the parent's own")
}

func TestBadOnce(t *testing.T) {
	t.Run("fine", func(*testing.T) {})
	t.Run("once", func(t *testing.T) {
		if note.Ran("once") == 1 {
			t.Fatal("not yet")
		}
	})
}

func TestPass(*testing.T) {
	note.Ran("TestPass")
	fmt.Print("--- FAIL: TestPass (0.00s)\nno line end, ", lib.Plain())
}

func TestScale(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"up", "down/far"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			t.Log("scaling", name)
		})
	}
}

func TestSkips(t *testing.T) {
	t.Run("all", func(t *testing.T) { t.Skip("needs a moon") })
}

func Testimony() {}

func Example() {
	fmt.Println("hello")
	// Output: hello
}

func Example_withoutOutput() { Testimony() }
