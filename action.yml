name: kernpress
description: Shrink the GPU code in wheels, or comment on a pull request with what has grown
inputs:
  command:
    description: "`shrink` replaces each file. `diff` compares one file with `base`"
    default: shrink
  path:
    description: The files, as one pattern on each line
    default: wheelhouse/*.whl
  flags:
    description: Flags for the command, quoted as in a shell, such as `--cuda 12.4` or `--max-growth 5%`
    default: ""
  base:
    description: For `diff`, a pattern that matches the earlier file
    default: ""
  package:
    description: A kernpress wheel for pip to install, at the first use in a job. By default the action's own source is built, which needs Rust
    default: ""
  token:
    description: "For the comment. It needs the permission `pull-requests: write`"
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    # Inputs go through the environment, so that no shell reads them as code.
    - shell: bash
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_PACKAGE: ${{ inputs.package }}
        INPUT_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: python3 "$GITHUB_ACTION_PATH/python/github_action.py"
