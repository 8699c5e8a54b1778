version: "2"
run:
  build-tags: [disable_grpc_modules, testbed, bench, browser, moto, dist, guides, scaffold, versions]
linters:
  default: standard
  enable:
    - errorlint
    - forbidigo
    - gochecknoinits
    - misspell
    - nolintlint
    - unconvert
  settings:
    forbidigo:
      forbid:
        - pattern: ^os\.(Setenv|Chdir)$
          msg: give the child its own Env and Dir
        - pattern: ^log\.Fatal
          msg: return an error; only main exits
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
