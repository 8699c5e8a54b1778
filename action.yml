name: kubetest
description: Installs kubetest, runs it with its caches, and uploads the report.
inputs:
  args:
    description: The arguments of kubetest, as a shell reads them.
    default: --up --test --down
  name:
    description: The name of the uploaded report. Each job of a workflow needs its own.
    default: kubetest
  working-directory:
    description: Where kubetest runs.
    default: .
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "digest=$(find . -type f -not -path './.git/*' -print0 | sort -z | xargs -0 cat | git hash-object --stdin)" >>"$GITHUB_OUTPUT"
        echo "$RUNNER_TEMP/kubetest/bin" >>"$GITHUB_PATH"
    - id: binary
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/kubetest/bin
        key: kubetest-binary-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: steps.binary.outputs.cache-hit != 'true'
      shell: bash
      run: CGO_ENABLED=0 GOTOOLCHAIN=auto go -C "$GITHUB_ACTION_PATH" build -trimpath -buildvcs=false -o "$RUNNER_TEMP/kubetest/bin/kubetest" ./kubetest
    - if: steps.binary.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/kubetest/bin
        key: ${{ steps.binary.outputs.cache-primary-key }}
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/kubetest/cache/kubernetes
        key: kubetest-kubernetes-${{ runner.os }}-${{ runner.arch }}-${{ inputs.name }}-${{ steps.source.outputs.digest }}-${{ hashFiles('**/kubetest.yaml', '.github/workflows/*') }}
        restore-keys: kubetest-kubernetes-${{ runner.os }}-${{ runner.arch }}-${{ inputs.name }}-
    # Shards must all see the same timings, so these are the workflow's, and no shard saves its own.
    - id: timings
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/kubetest/timings
        key: kubetest-timings-${{ github.workflow }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: kubetest-timings-${{ github.workflow }}-
    # Pods on the local deployer need user namespaces, which Ubuntu forbids by default.
    - shell: bash
      run: |
        if [[ $(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2>/dev/null) == 1 ]]; then
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        fi
    # exec, so that the signal of a cancelled job reaches kubetest.
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
        ARTIFACTS: ${{ runner.temp }}/kubetest/reports/${{ inputs.name }}
        KUBETEST_CACHE: ${{ runner.temp }}/kubetest/cache
      run: |
        if [[ -e $RUNNER_TEMP/kubetest/timings/result.json ]]; then
          export KUBETEST_TIMINGS=$RUNNER_TEMP/kubetest/timings
        fi
        eval "exec kubetest $ARGS"
    - id: keep
      if: ${{ !contains(inputs.args, '--shard') }}
      shell: bash
      env:
        RESULT: ${{ runner.temp }}/kubetest/reports/${{ inputs.name }}/result.json
      run: |
        if [[ -e $RESULT ]] && jq -e '.specs | length > 0' "$RESULT" >/dev/null; then
          mkdir -p "$RUNNER_TEMP/kubetest/timings" && cp "$RESULT" "$RUNNER_TEMP/kubetest/timings/"
          echo "timings=true" >>"$GITHUB_OUTPUT"
        fi
    - if: steps.keep.outputs.timings == 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/kubetest/timings
        key: ${{ steps.timings.outputs.cache-primary-key }}
    - if: always()
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/kubetest/reports/${{ inputs.name }}
