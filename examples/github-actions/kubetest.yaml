# One job for laptop and CI, at the top of the repository.
#   kubetest --profile=quick
#   kubetest --profile=ci
version: 1
up: true
test: true
down: true
suite: ./test/e2e

profiles:
  quick:
    label-filter: '!Slow'
    keep-on-failure: true
  ci:
    deployment: kind
    timeout: 25m
    retries: 1
