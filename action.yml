name: wheelproof
description: Check the committed locks against the index, then install and smoke-test the wheel.

inputs:
  args:
    description: The command line, after the word wheelproof. It is split as a shell would, and nothing is expanded.
    default: run --locked
  working-directory:
    description: The project's folder.
    default: .

runs:
  using: composite
  steps:
    # wheelproof gets a Python of its own, and leaves the job's Python on PATH as the one to test.
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TOOL_PYTHON: ${{ steps.python.outputs.python-path }}
        ARGUMENTS: ${{ inputs.args }}
      run: |
        # Without update-environment, a container does not find this Python's library. The job's own stays first.
        if [ "$RUNNER_OS" = Linux ]; then
          export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${TOOL_PYTHON%/bin/*}/lib"
        fi
        venv="$RUNNER_TEMP/wheelproof"
        "$TOOL_PYTHON" -m venv --clear "$venv"
        python="$venv/bin/python"
        if [ "$RUNNER_OS" = Windows ]; then python="$venv/Scripts/python"; fi
        "$python" -m pip install --quiet --require-hashes -r "$GITHUB_ACTION_PATH/wheel_test/wheel_lock_3_13.txt"
        "$python" -m pip install --quiet --no-deps "$GITHUB_ACTION_PATH"
        "$python" -P -c 'import os, shlex, sys; from wheelproof.cli import main; sys.argv[1:] = shlex.split(os.environ["ARGUMENTS"]); main()'
