# For .github/workflows. kubetest annotates failed specs and writes the job's summary by itself.
name: e2e
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  e2e:
    runs-on: ubuntu-latest
    timeout-minutes: 45 # more than the profile's timeout and teardown
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - uses: kubetest/kubetest@main
        with:
          args: --profile=ci
