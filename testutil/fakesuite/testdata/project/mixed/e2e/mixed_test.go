package e2e_test

import (
	"testing"

	"github.com/onsi/ginkgo/v2"

	"github.com/kubetest/kubetest/testutil/fakesuite/testdata/project/lib"
	"github.com/kubetest/kubetest/testutil/fakesuite/testdata/project/note"
)

func TestPass(*testing.T) { note.Ran("mixed TestPass") }

func TestWidgets(t *testing.T) { t.Run("specs", func(t *testing.T) { runSpecs(t) }) }

//go:noinline
func runSpecs(t *testing.T) { ginkgo.RunSpecs(t, "Widgets") }

var (
	_ = ginkgo.It("first", func() { lib.First() })
	_ = ginkgo.It("second", ginkgo.Label("Quick"), func() { lib.Second() })
)
