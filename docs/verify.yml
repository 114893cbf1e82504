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
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      # ahat is not on PyPI. Set the repository variable AHAT_SOURCE to what pip should install: a path in this
      # repository, or git+URL@COMMIT.
      - name: Install ahat
        env:
          AHAT_SOURCE: ${{ vars.AHAT_SOURCE }}
        run: python -m pip install "${AHAT_SOURCE:?set this repository variable to the path or git URL of ahat}"

      # Entries are keyed on the weights, the claim and the versions, so any earlier cache is safe to start from.
      - uses: actions/cache/restore@v4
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

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: verification
          path: verification

      # Also after a failure or a time-out, so that the next run resumes.
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: .ahat-cache
          key: ahat-${{ github.run_id }}-${{ github.run_attempt }}
