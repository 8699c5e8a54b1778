deployment: stub
env: {WHO: job}
steps:
  - {name: install, run: [act, note install-$WHO], cleanup: [act, note uninstall-$WHO]}
  - {name: bare, run: [act, note bare]}
  - {name: check, test: [act, note check]}
