# Runs every check on each change. A tag such as v0.2.0 also builds and tests a release, and drafts it on GitHub.
name: CI
on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      # Tests set IMA signatures, switch address randomisation off, and run Chromium.
      options: --cap-add SYS_ADMIN --security-opt seccomp=unconfined --shm-size 1g
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: .ci/run

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: cp samples/libsample.so small.so
      - uses: ./
        with:
          path: small.so
          flags: --rocm 6.2
      - run: test "$(stat -c %s small.so)" -lt 50000

  build-release:
    if: github.ref_type == 'tag'
    needs: check
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - name: Check that the tag names this version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid kernpress | sed 's/.*[@#]//')"
      - run: scripts/build-release --targets | xargs rustup target add
      - run: scripts/build-release dist
      - run: scripts/test-release dist
      - run: scripts/test-recipes dist
      - name: Take the notes from the changelog
        run: awk '/^## / { sections++; next } sections == 1' CHANGELOG.md > notes.md
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: |
            dist
            notes.md

  # Only this job may write, and it runs none of the project's code.
  draft-release:
    needs: build-release
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes-file notes.md
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
