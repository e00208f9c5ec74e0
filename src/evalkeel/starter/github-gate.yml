# Gates a pull request against the committed baseline. To make the first one:
#   evalkeel run && evalkeel baseline promote latest && git add eval_results/baselines
name: Evaluation gate

on:
  pull_request:
    paths:
      - "models/**"
      - "prompts/**"
      - "suites/**"
      - "evalkeel.yaml"
      - "requirements-eval.txt"
      - "eval_results/baselines/**"
      - ".github/workflows/eval-gate.yml"

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: eval-gate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: requirements-eval.txt

      - name: Install evalkeel
        run: pip install -r requirements-eval.txt

      - name: Run the gate
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: evalkeel gate --run-id gate --markdown gate-report/gate.md --junit gate-report/junit.xml

      - name: Write the report
        if: ${{ !cancelled() && hashFiles('gate-report/gate.md') != '' }}
        run: |
          cat gate-report/gate.md >> "$GITHUB_STEP_SUMMARY"
          evalkeel report gate --output gate-report/report.html

      - name: Publish the report and the run
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: evaluation
          if-no-files-found: ignore
          path: |
            gate-report/
            eval_results/gate/

      # A fork's token cannot write; its result is in the job's summary.
      - name: Comment on the pull request
        if: ${{ !cancelled() && hashFiles('gate-report/gate.md') != '' && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: gh pr comment "$PULL_REQUEST" --body-file gate-report/gate.md --edit-last --create-if-none
