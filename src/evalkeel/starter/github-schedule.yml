# Runs the suite twice a day, looks for drift and sends alerts. It fails while an alert is active.
name: Scheduled evaluation

on:
  schedule:
    - cron: "0 2,14 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Ids of alerts whose new level you accept, with spaces between
        required: false

permissions:
  contents: read
  actions: read

# Two runs at once would each save a history that lacks the other.
concurrency:
  group: scheduled-evaluation

jobs:
  evaluate:
    runs-on: ubuntu-latest
    timeout-minutes: 200
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: requirements-eval.txt
      - run: pip install -r requirements-eval.txt

      - name: Restore the history
        id: cache
        uses: actions/cache/restore@v6
        with:
          path: eval_results
          key: eval-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: eval-history-
      - name: If the cache was evicted, restore it from the last artifact
        if: steps.cache.outputs.cache-matched-key == ''
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # A fork's pull request can upload an artifact of any name, so only our own count.
          last=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=eval-history&per_page=100" --jq '
            [.artifacts[] | select(.expired | not) | .workflow_run
              | select(.head_repository_id == .repository_id and .head_branch == env.GITHUB_REF_NAME)
              | .id] | max // empty')
          if [ -n "$last" ]; then
            gh run download "$last" --name eval-history --dir "$RUNNER_TEMP/history"
            mkdir -p eval_results
            cp -R "$RUNNER_TEMP/history/." eval_results
          fi
      - name: Let baselines in Git win over restored ones
        id: restored
        run: git restore .

      - name: Accept alerts
        if: inputs.accept != ''
        env:
          IDS: ${{ inputs.accept }}
        run: echo "$IDS" | xargs evalkeel alerts accept
      - name: Run
        timeout-minutes: 150
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: evalkeel run --no-cache
      - name: Ask the suspect cases again
        if: ${{ !cancelled() && steps.restored.outcome == 'success' }}
        continue-on-error: true
        timeout-minutes: 20
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: evalkeel confirm
      - name: Check and alert
        if: always() && steps.restored.outcome == 'success'
        env:
          HOOK_URL: ${{ secrets.HOOK_URL }}
          SMTP_HOST: ${{ secrets.SMTP_HOST }}
          SMTP_PORT: ${{ secrets.SMTP_PORT }}
          SMTP_USER: ${{ secrets.SMTP_USER }}
          SMTP_PASSWORD: ${{ secrets.SMTP_PASSWORD }}
        run: evalkeel check
      - name: Update the report
        if: always() && steps.restored.outcome == 'success'
        run: evalkeel report --site site

      - name: Save the history
        if: always() && steps.restored.outcome == 'success'
        uses: actions/cache/save@v6
        with:
          path: eval_results
          key: eval-history-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Upload the results
        if: always() && steps.restored.outcome == 'success'
        uses: actions/upload-artifact@v7
        with:
          name: eval-history
          # The next check rebuilds the database from the run directories.
          path: |
            eval_results
            !eval_results/eval_results.db
          retention-days: 30
          overwrite: true
      - name: Upload the report
        if: always() && steps.restored.outcome == 'success'
        uses: actions/upload-artifact@v7
        with:
          name: eval-report
          path: site
          retention-days: 30
          overwrite: true
