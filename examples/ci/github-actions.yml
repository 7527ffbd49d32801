# Plans on a pull request. On merge it plans again, and deploys exactly that plan once someone has approved it.
#
# Copy it to .github/workflows/. It needs the variable RECKONER_NG_SOURCE (what pip should install, such as
# git+https://git.example.com/reckoner-ng.git@COMMIT), and two GitHub environments that each have a secret
# KUBECONFIG_TEXT: production-plan, and production with required reviewers.
name: deploy

on:
  pull_request:
  push:
    branches: [main]

env:
  RECKONER_COURSE_FILE: examples/shop/course.yml
  SOURCE: ${{ vars.RECKONER_NG_SOURCE }}

jobs:
  plan:
    environment: production-plan
    runs-on: ubuntu-latest # has Helm
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$SOURCE"
      - run: reckoner-ng lint --strict
      - name: Log in
        run: |
          umask 077
          printf '%s' "$KUBECONFIG_TEXT" > "$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG_TEXT }}
      # With exec, the signal of a cancelled job reaches reckoner-ng.
      - run: exec reckoner-ng plan -e production --out plan.json --report plan.md
      - if: always() && hashFiles('plan.md') != ''
        run: cat plan.md >> "$GITHUB_STEP_SUMMARY"
      - if: always() && hashFiles('plan.md') != '' && github.event_name == 'pull_request'
        run: gh pr comment "$PULL_REQUEST" --body-file plan.md
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
      - if: github.event_name == 'push'
        uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan.json

  update:
    if: github.event_name == 'push'
    needs: plan
    environment: production
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$SOURCE"
      - uses: actions/download-artifact@v4
        with:
          name: plan
      - name: Log in
        run: |
          umask 077
          printf '%s' "$KUBECONFIG_TEXT" > "$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG_TEXT }}
      - run: exec reckoner-ng update --plan plan.json --report update.md
      - if: always() && hashFiles('update.md') != ''
        run: cat update.md >> "$GITHUB_STEP_SUMMARY"
