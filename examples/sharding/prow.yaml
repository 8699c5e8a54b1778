# A presubmit for each shard, on a local control plane, which needs no privileges.
# Prow merges only when all of them pass, and each has its own JUnit in Spyglass.
# kubetest takes its timeout and grace period from the job's decoration_config.
presubmits:
  example/project:
    - name: pull-project-e2e-1-of-2
      always_run: true
      decorate: true
      decoration_config: &limits
        timeout: 1h
        grace_period: 5m
      spec:
        containers:
          - image: &image registry.example.com/project/kubetest:v1 # see Containerfile
            command: [kubetest]
            args: [--up, --test, --down, --suite=./test/e2e, --shard=1/2]
            resources: &resources
              requests: {cpu: "2", memory: 4Gi}
              limits: {cpu: "2", memory: 4Gi}
    - name: pull-project-e2e-2-of-2
      always_run: true
      decorate: true
      decoration_config: *limits
      spec:
        containers:
          - image: *image
            command: [kubetest]
            args: [--up, --test, --down, --suite=./test/e2e, --shard=2/2]
            resources: *resources
