name: Set up a Debian 12 container
description: Installs what .ci/run takes for granted, which is Rust, Python and micromamba
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        apt-get update -qq
        apt-get install -qy python3-venv python3-pip bzip2
        rustup component add clippy rustfmt
        git config --global --add safe.directory "$GITHUB_WORKSPACE"
    - uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: /usr/local/bin/micromamba
        init-shell: none
