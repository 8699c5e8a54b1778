# Save as .github/workflows/e2e.yaml. Four runners take a shard each, on a kind
# cluster of their own, and a last job gives the one verdict.
name: e2e
on: [push, pull_request]
permissions:
  contents: read
env:
  # Pin a release here.
  KUBETEST: github.com/kubetest/kubetest/kubetest@latest
jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - run: go install "$KUBETEST"
      - run: >-
          kubetest --deployment=kind --up --test --down --suite=./test/e2e --timeout=45m
          --shard=${{ matrix.shard }}/${{ strategy.job-total }} --dump=_artifacts
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: shard-${{ matrix.shard }}
          path: _artifacts
          overwrite: true
  verdict:
    needs: shard
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - run: go install "$KUBETEST"
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
      - run: kubetest report shards/* --dump=_artifacts
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: report
          path: _artifacts
          overwrite: true
