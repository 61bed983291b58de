name: ghpace
description: Install ghpace, and run GitHub API work with its cache and journal kept between runs

inputs:
  run:
    description: A bash script. The cache and the journal are saved after it, even if it fails or is cancelled.
  journal:
    description: >-
      A name under which the file $JOURNAL_FILE is kept for `run`. Runs with the same name resume
      one another, so the run's id resumes only its re-runs.
  cache:
    description: >-
      Whether GitHub's answers are kept between runs. Whoever can open a pull request can read them,
      so by default they are kept only in a private repository.
    default: ${{ github.event.repository.private }}
  shim:
    description: Whether gh goes through ghpace for the rest of the job
    default: "false"
  version:
    description: The release to install. By default it is the action's own.
  sha256:
    description: The archive's checksum. By default it is the one in the release's SHA256SUMS.
  download-url:
    description: The folder that holds the release's files. By default it is in the action's repository.

runs:
  using: composite
  steps:
    - name: Check the inputs
      id: state
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/prepare.sh"'
      env:
        HAS_SCRIPT: ${{ inputs.run != '' }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_JOURNAL: ${{ inputs.journal }}

    - name: Install ghpace
      id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/install.sh"'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository || github.repository }}
        INPUT_DOWNLOAD_URL: ${{ inputs.download-url }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_SHIM: ${{ inputs.shim }}
        INPUT_VERSION: ${{ inputs.version }}

    # A composite action has no step of its own at the job's end. This one saves then, if the job succeeds.
    - name: Keep the cache for later steps
      if: steps.state.outputs.restores-store && inputs.run == ''
      uses: actions/cache@v4
      with:
        path: ${{ steps.state.outputs.store }}
        key: ${{ steps.state.outputs.store-key }}
        restore-keys: ${{ steps.state.outputs.store-prefix }}

    - name: Restore the cache
      if: steps.state.outputs.restores-store && inputs.run != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.state.outputs.store }}
        key: ${{ steps.state.outputs.store-key }}
        restore-keys: ${{ steps.state.outputs.store-prefix }}

    # A restore that fails only warns, and would pass for there being no journal.
    - name: Look for the journal
      id: lookup
      if: inputs.journal != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.state.outputs.journal }}
        key: ${{ steps.state.outputs.journal-key }}
        restore-keys: ${{ steps.state.outputs.journal-prefix }}
        lookup-only: true

    - name: Restore the journal
      id: journal
      if: inputs.journal != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.state.outputs.journal }}
        key: ${{ steps.state.outputs.journal-key }}
        restore-keys: ${{ steps.state.outputs.journal-prefix }}

    - name: Check that the journal is the latest
      if: inputs.journal != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/check-journal.sh"'
      env:
        FOUND_KEY: ${{ steps.lookup.outputs.cache-matched-key }}
        RESTORED_KEY: ${{ steps.journal.outputs.cache-matched-key }}

    # If the runner is lost, this stays the newest entry, and stops the next run from repeating writes.
    - name: Mark the journal as in use
      id: mark
      if: inputs.journal != ''
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.state.outputs.journal }}
        key: ${{ steps.state.outputs.journal-key }}-in-use

    # A save that fails only warns.
    - name: Check that the journal can be saved
      if: inputs.journal != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.state.outputs.journal }}
        key: ${{ steps.state.outputs.journal-key }}-in-use
        lookup-only: true
        fail-on-cache-miss: true

    - name: Run the script
      if: inputs.run != ''
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/action/run.sh"
      env:
        INPUT_RUN: ${{ inputs.run }}
        JOURNAL_FOLDER: ${{ steps.state.outputs.journal }}

    - name: Save the journal
      if: always() && steps.mark.outcome == 'success'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.state.outputs.journal }}
        key: ${{ steps.state.outputs.journal-key }}-saved

    - name: Save the cache
      if: always() && steps.install.outcome == 'success' && steps.state.outputs.store && inputs.run != ''
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.state.outputs.store }}
        key: ${{ steps.state.outputs.store-key }}
