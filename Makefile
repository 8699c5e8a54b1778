# Every target builds with the same settings, so that they share Go's cache.
# The tag leaves out the packages that Google's storage library needs only for gRPC, which we do not speak to it.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath -tags=%,$(shell go env GOFLAGS)) -trimpath -tags=disable_grpc_modules
# "kubetest version" needs the commit, but Go fails where git refuses the repository, as it does another user's.
STAMP := $(shell git rev-parse HEAD >/dev/null 2>&1 && echo auto || echo false)
# "make verify" vets everything once.
TEST := go test -count=1 -vet=off

.DEFAULT_GOAL := help
.PHONY: help build e2e test test-race chaos verify fix test-guides test-scaffold test-browser test-kind test-kind-podman test-kind-containerd test-kind-more test-moto test-clouds conformance bench dist test-dist clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-20s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/kubetest
	go build -buildvcs=$(STAMP) -ldflags='-s -w' -o bin/kubetest ./kubetest

e2e: build ## Bring a local cluster up, run the built-in specs, take it down
	bin/kubetest --up --test --down

# The binaries come first, so that a cold cache counts against no test's timeout.
test: build ## Run the tests that need neither root nor a container engine
	bin/kubetest fetch v1.34.3 kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubectl >/dev/null
	bin/kubetest fetch v1.33.4 kube-apiserver kube-controller-manager kube-scheduler kubectl >/dev/null
	go -C examples/controller build ./...
	KUBETEST_TEST_BUILT=1 $(TEST) -timeout 30m ./...

test-race: ## Run the lifecycle's tests under the race detector (needs a C compiler)
	CGO_ENABLED=1 $(TEST) -race -timeout 20m ./signals/... ./kubetest/internal/ledger ./kubetest/internal/runner ./test/lifecycle

chaos: ## Send 1,000 runs a random signal at a random moment
	$(TEST) -timeout 60m -run TestChaos ./test/lifecycle -rounds 1000

verify: build ## Check formatting, vet, lint, import layers and spec owners (needs ShellCheck)
	hack/verify

fix: build ## Mend what verify can: formatting, go.mod, spec owners and generated pages
	gofmt -w .
	go mod tidy
	go -C examples/controller mod tidy
	go -C hack/testbed/nfs mod tidy
	bin/kubetest owners update
	bin/kubetest help reference >docs/flags.md
	bin/kubetest help schema >docs/kubetest.schema.json

test-guides: build ## Follow the guides as a reader would (needs helm)
	$(TEST) -tags guides -timeout 20m ./test/guides

test-scaffold: build ## Test a project that the real kubebuilder scaffolds
	$(TEST) -tags scaffold -timeout 30m -run Scaffolded ./test/operator

test-browser: ## Test report.html in Chromium, and JUnit with an independent parser
	$(TEST) -tags browser ./internal/rundir

test-kind: export KUBETEST_TESTBED_ENGINE ?= docker
test-kind: build ## Test on real kind clusters, in the test bed with Docker (needs root)
	go -C examples/controller mod download
	hack/testbed/run $(TEST) -tags testbed -p 1 -timeout 40m ./test/kind/...
	hack/testbed/run $(TEST) -tags testbed -timeout 20m -run 'OnKind|RealEngine' ./test/operator ./kubetest/internal/image

test-kind-podman: ## Run test-kind with Podman
	KUBETEST_TESTBED_ENGINE=podman $(MAKE) test-kind

test-kind-containerd: export KUBETEST_TESTBED_ENGINE := docker-containerd
test-kind-containerd: build ## Run the tests of test-kind that load images, with Docker's containerd image store
	go -C examples/controller mod download
	hack/testbed/run $(TEST) -tags testbed -p 1 -timeout 40m -run 'Image|Breaking|AKeptCluster|OnKind' ./test/kind/... ./test/operator ./kubetest/internal/image

test-kind-more: build ## Run the slower tests on kind: faults, hollow nodes beside real ones, volumes, an upgrade, the node suite (needs root)
	bin/kubetest fetch v1.34.3 kube-apiserver kube-controller-manager kube-scheduler kubectl kubelet kubemark e2e.test e2e_node.test ginkgo >/dev/null
	hack/testbed/run $(TEST) -tags testbed -p 1 -timeout 90m -run 'Kind|IndexedJob|TestUpstream|NodesInPods' \
		./test/suites ./test/storage ./test/selection ./test/kubemark ./test/hollow ./kubetest/internal/tester
	KUBETEST_TESTBED_VERSIONS=v1.33.4 hack/testbed/run $(TEST) -tags testbed -p 1 -timeout 60m ./test/volumes ./test/nodesuite ./test/kindupgrade

.PHONY: test-versions test-kernel platforms
test-versions: build ## Test on every minor version of Kubernetes from 1.32 to 1.37; the first run compiles three of them
	go -C examples/controller mod download
	$(TEST) -tags disable_grpc_modules,versions -timeout 3h ./test/versions

test-kernel: ## Test the sandbox on Debian 12's kernel under QEMU (needs "hack/testbed/install kernel")
	hack/testbed/kernel

# Nothing runs the result, so the compiler need not optimise.
platforms: ## Compile for darwin/arm64 and linux/arm64
	for os in darwin linux; do GOOS=$$os GOARCH=arm64 go build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o /dev/null ./kubetest || exit; done

test-moto: build ## Test the AWS deployer, and the real AWS controllers, against moto
	bin/kubetest fetch v1.34.3 kube-apiserver kube-controller-manager kube-scheduler >/dev/null
	$(TEST) -exec $(CURDIR)/hack/moto/run -tags disable_grpc_modules,moto -timeout 30m -run Moto ./deployers/internal/cloudtest

# These fill the caches that test-moto and test-kind would, with the settings above.
.PHONY: prepare-moto prepare-kind
prepare-moto:
	hack/moto/run true
prepare-kind: build
	KUBETEST_TESTBED_ENGINE=docker hack/testbed/build

test-clouds: build ## Boot and upgrade machines with the cloud deployers' real startup scripts, in the test bed (needs root)
	KUBETEST_TESTBED_VERSIONS=v1.33.4 hack/testbed/run $(TEST) -tags testbed -timeout 60m -run 'Boots|RealMachines' ./test/clouds/...

conformance: build ## Run upstream's conformance specs on local and on kind
	hack/conformance/run

bench: build ## Measure kubetest beside its peers, and say which targets it misses
	go -C examples/controller mod download
	{ $(TEST) -tags bench -p 1 -v -timeout 3h ./test/bench/... ./internal/owners ./kubetest/internal/snapshot ./deployers/local/pods/images || echo 'TARGET MISSED, or a benchmark failed'; } 2>&1 | tee bin/bench.log
	{ hack/testbed/run $(TEST) -tags 'bench testbed' -p 1 -v -timeout 2h ./test/bench/kind ./test/bench/operator || echo 'TARGET MISSED, or a benchmark failed in the test bed'; } 2>&1 | tee -a bin/bench.log
	@echo; grep '^TARGET' bin/bench.log; ! grep -q '^TARGET MISSED' bin/bench.log

dist: ## Write archives and checksums to dist/; PLATFORMS=linux/amd64 builds fewer
	PLATFORMS='$(PLATFORMS)' hack/dist

test-dist: ## Run the main job from an archive and from "go install"
	$(TEST) -tags dist -timeout 60m ./test/dist

clean: ## Remove what the targets wrote
	rm -rf bin dist _artifacts
