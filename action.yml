name: kubetest
description: Installs kubetest, runs it with its caches, and uploads the report.
inputs:
  args:
    description: The arguments of kubetest, as a shell reads them. They may take several lines.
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
    - id: prepare
      shell: bash
      env:
        NAME: ${{ inputs.name }}
      run: bash "$GITHUB_ACTION_PATH/hack/action" prepare
    - id: binary
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/kubetest/bin
        key: ${{ steps.prepare.outputs.binary-key }}
    - if: steps.binary.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/hack/action" build
    - if: steps.binary.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/kubetest/bin
        key: ${{ steps.prepare.outputs.binary-key }}
    - id: kubernetes
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/kubetest/cache/kubernetes
        key: ${{ steps.prepare.outputs.kubernetes-prefix }}
        restore-keys: ${{ steps.prepare.outputs.kubernetes-prefix }}
    # Shards must all see the same timings, so these are the workflow's, and no shard saves its own.
    - uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/kubetest/timings
        key: ${{ steps.prepare.outputs.timings-prefix }}${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.prepare.outputs.timings-prefix }}
    - id: namespaces
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/hack/action" allow_namespaces
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
        ARTIFACTS: ${{ steps.prepare.outputs.report }}
      run: exec bash "$GITHUB_ACTION_PATH/hack/action" run
    - if: always() && steps.run.outcome != 'success' && steps.run.outcome != 'skipped'
      shell: bash
      run: exec bash "$GITHUB_ACTION_PATH/hack/action" sweep
    - if: always() && steps.run.outcome != 'skipped'
      uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.prepare.outputs.report-name }}
        path: ${{ steps.prepare.outputs.report }}
    - id: downloads
      if: always() && steps.run.outcome != 'cancelled' && steps.run.outcome != 'skipped'
      shell: bash
      env:
        PREFIX: ${{ steps.prepare.outputs.kubernetes-prefix }}
        RESTORED: ${{ steps.kubernetes.outputs.cache-matched-key }}
      run: bash "$GITHUB_ACTION_PATH/hack/action" keep_kubernetes
    - if: always() && steps.downloads.outputs.key != ''
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/kubetest/cache/kubernetes
        key: ${{ steps.downloads.outputs.key }}
    - id: timings
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        ARTIFACTS: ${{ steps.prepare.outputs.report }}
      run: bash "$GITHUB_ACTION_PATH/hack/action" keep_timings
    - if: steps.timings.outputs.changed == 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/kubetest/timings
        key: ${{ steps.prepare.outputs.timings-prefix }}${{ github.run_id }}-${{ github.run_attempt }}
