# Checks a repository's *_spec.py files. Copy this to .github/workflows/verify.yml.
name: Verify

on: [push, pull_request]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      AHAT_CACHE: ${{ github.workspace }}/.ahat-cache
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false

      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"

      # ahat is not on PyPI. Set the repository variable AHAT_SOURCE to what pip should install: a folder in this
      # repository, or git+URL@COMMIT. A folder is moved out of the checkout, so that its specs do not count as yours.
      - name: Install ahat
        env:
          AHAT_SOURCE: ${{ vars.AHAT_SOURCE }}
        run: |
          if [ -d "${AHAT_SOURCE:?set this repository variable to the folder or git URL of ahat}" ]; then
            mv "$AHAT_SOURCE" "$RUNNER_TEMP/ahat"
            AHAT_SOURCE="$RUNNER_TEMP/ahat"
          fi
          python -m pip install "$AHAT_SOURCE"

      # Entries are keyed on the weights, the claim and the versions, so any earlier cache is safe to start from.
      - uses: actions/cache/restore@v6
        with:
          path: .ahat-cache
          key: ahat-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ahat-

      # Any status but 0 fails the job, so an undecided claim is never green.
      - name: Check the claims
        timeout-minutes: 50
        run: |
          mkdir -p verification
          ahat check . --json verification/results.json --html verification/report.html \
            --markdown verification/summary.md --junit verification/junit.xml --latex verification/table.tex

      - name: Publish the summary
        if: always() && hashFiles('verification/summary.md') != ''
        run: cat verification/summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: verification
          path: verification

      # Also after a failure or a time-out, so that the next run resumes.
      - uses: actions/cache/save@v6
        if: always()
        with:
          path: .ahat-cache
          key: ahat-${{ github.run_id }}-${{ github.run_attempt }}
