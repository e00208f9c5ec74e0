# Gates a pull request against the committed baseline. To make the first one:
#   evalkeel run && evalkeel baseline promote latest && git add eval_results/baselines
name: Evaluation gate

# No filter by path: any code, data or dependency of the application can change its answers.
on: pull_request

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
      - uses: actions/checkout@v7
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
        uses: actions/upload-artifact@v7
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
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          WORKFLOW: ${{ github.workflow }}
        # Every workflow comments as the same bot, so ours is found by its first line.
        run: |
          export MARK="<!-- evalkeel: $WORKFLOW -->"
          issues="repos/$GITHUB_REPOSITORY/issues"
          { echo "$MARK"; echo; cat gate-report/gate.md; } > "$RUNNER_TEMP/comment.md"
          own=$(gh api --paginate "$issues/$PULL_REQUEST/comments" --jq '
            .[] | select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))) | .id')
          if [ -n "$own" ]; then
            gh api --silent -X PATCH "$issues/comments/$(echo "$own" | tail -n 1)" -F "body=@$RUNNER_TEMP/comment.md"
          else
            gh api --silent -X POST "$issues/$PULL_REQUEST/comments" -F "body=@$RUNNER_TEMP/comment.md"
          fi
