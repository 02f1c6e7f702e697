name: kfix
description: Annotate Numba kernels that could run faster, and check edits to them. Needs no token.

inputs:
  args:
    description: Paths and flags for kfix. Quotes group words; nothing is expanded.
    default: .
  changed-since:
    description: Only the kernels touched since this revision. Empty means all of them.
    default: ${{ github.event.pull_request.base.sha }}
  measure:
    description: A bench or tune command to report as well, without the word kfix. It runs your code.
    default: ""
  fail-on-changes:
    description: Whether the step fails if a kernel could be rewritten.
    default: "false"
  python:
    description: The Python that runs kfix, 3.11 or later.
    default: python3

outputs:
  report:
    description: The path of the report, in Markdown.
    value: ${{ steps.review.outputs.report }}

# Inputs reach the scripts as variables, so that no shell ever reads them as code.
# With -I, Python imports nothing from the checkout under review.
runs:
  using: composite
  steps:
    - name: Install kfix
      shell: bash
      env:
        KFIX_PYTHON: ${{ inputs.python }}
      run: |
        if [ ! -x "$RUNNER_TEMP/kfix/bin/kfix" ]; then
          "$KFIX_PYTHON" -I -m venv "$RUNNER_TEMP/kfix"
          "$RUNNER_TEMP/kfix/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"
        fi

    - name: Review
      id: review
      shell: bash
      env:
        KFIX_ARGS: ${{ inputs.args }}
        KFIX_CHANGED_SINCE: ${{ inputs.changed-since }}
        KFIX_MEASURE: ${{ inputs.measure }}
        KFIX_FAIL_ON_CHANGES: ${{ inputs.fail-on-changes }}
      run: |
        "$RUNNER_TEMP/kfix/bin/python" -I -m kfix.cli.action
