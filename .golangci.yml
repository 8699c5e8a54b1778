version: "2"
run:
  build-tags: [disable_grpc_modules, testbed, bench, browser, moto, dist, guides, scaffold, versions]
linters:
  default: standard
  enable:
    - errorlint
    - forbidigo
    - gochecknoinits
    - lll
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
    lll:
      line-length: 140
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [lll] # a struct's tag cannot be folded
        source: '`.*(help|key):".*`$'
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
