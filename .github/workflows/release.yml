name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest runners, since a binary needs at least the glibc that it was built on.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --no-self-update --target "$TARGET"
      # The wheel and the archive carry the same build.
      - run: pipx run --spec 'maturin>=1.9,<2' maturin build --locked --release --target "$TARGET" --out dist
      - name: Try the program, and pack it
        run: |
          ghpace=target/$TARGET/release/ghpace
          if [ "$RUNNER_OS" = Windows ]; then ghpace=$ghpace.exe; fi
          test "$("$ghpace" --version)" = "ghpace ${GITHUB_REF_NAME#v}"
          "$ghpace" batch examples/labels.jsonl --sandbox
          .ci/archive "$ghpace" "$TARGET" dist
      - name: Try the wheel
        run: pipx run --spec dist/*.whl ghpace batch examples/labels.jsonl --sandbox
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum ghpace-* > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ghpace-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
