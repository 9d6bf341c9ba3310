# Copy this to .github/workflows/toolbias.yml. It needs:
#   toolbias/benchmark.json   your groups and queries, as an audit of your tools saved them
#   toolbias/baseline/        a run that you accept; without one, any biased cluster fails
#   .mcp.json                 your servers
#   TOOLBIAS_SOURCE           a repository variable: git+https://HOST/PATH@COMMIT, or the URL of a wheel
#   OPENAI_API_KEY            a secret
name: Tool bias

on:
  pull_request:
  workflow_dispatch:
  schedule:
    - cron: "17 6 * * 1" # a vendor's edit comes with no commit of yours

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install
        env:
          SOURCE: ${{ vars.TOOLBIAS_SOURCE }}
        run: python -m pip install "toolbias[mcp] @ $SOURCE"

      - name: Audit the tools as their servers list them today
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          baseline=()
          if [ -d toolbias/baseline ]; then baseline=(--baseline toolbias/baseline); fi
          toolbias audit toolbias/benchmark.json --definitions .mcp.json --start-servers \
            --model openai:gpt-4.1-mini --max-cost 5 --no-figures --out toolbias/run \
            --fail-on biased "${baseline[@]}"

      - name: Show the summary
        if: always()
        run: if [ -f toolbias/run/report.md ]; then cat toolbias/run/report.md >> "$GITHUB_STEP_SUMMARY"; fi

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: toolbias-run
          path: toolbias/run
