name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    # The script installs what it needs, as root on Debian.
    container:
      image: rust:1.95-bookworm
      # Some tests make a network namespace.
      options: --privileged
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      # With it, the script downloads cargo-deny. Otherwise it compiles it.
      - uses: mamba-org/setup-micromamba@v2
      # Debian's is too old for the dashboard's tests.
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: .ci/run

  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --no-self-update
      - run: cargo +1.95 run --locked -- batch examples/labels.jsonl --sandbox

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: docker build -t ghpace .
      - run: docker run --rm ghpace --help
