# kubetest takes its deadline from decoration_config, and its run directory from $ARTIFACTS.
# The command is kubetest itself, with no wrapper, so that Prow's signals reach it.
presubmits:
  example/project:
    - name: pull-project-e2e
      always_run: true
      decorate: true
      decoration_config: {timeout: 30m, grace_period: 5m}
      spec:
        containers:
          - image: registry.example.com/project/kubetest:v1 # see ../sharding/Containerfile
            command: [kubetest]
            args: [--up, --test, --down, --suite=./test/e2e]
            resources:
              requests: {cpu: "2", memory: 4Gi}
periodics:
  # A job of the old kubetest, unchanged. Boskos lends the project.
  - name: ci-kubernetes-e2e-gce
    interval: 6h
    decorate: true
    decoration_config: {timeout: 2h, grace_period: 15m}
    spec:
      containers:
        - image: registry.example.com/project/kubetest-with-gcloud:v1
          command: [kubetest]
          args:
            - --up
            - --test
            - --down
            - --provider=gce
            - --gcp-zone=us-central1-b
            - --extract=ci/latest
            - --check-leaked-resources
            - --ginkgo-parallel=30
            - --test_args=--ginkgo.skip=\[Slow\]|\[Serial\]|\[Disruptive\]|\[Feature:.+\]
