images:
  controller:latest: ./cmd:/manager
addons: [certificates]
steps:
  - apply: config
  - suite: ./e2e
