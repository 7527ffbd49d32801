# Plans on a pull request, and updates staging and then production on merge.
#
# Copy it to .github/workflows/. It needs the variable RECKONER_NG_SOURCE (what pip should install, such as
# git+https://git.example.com/reckoner-ng.git@COMMIT), and a secret KUBECONFIG_TEXT in each GitHub environment.
name: deploy

on:
  pull_request:
  push:
    branches: [main]

jobs:
  course:
    strategy:
      max-parallel: 1 # so a failure in staging cancels production
      matrix:
        environment: [staging, production]
    environment: ${{ matrix.environment }}
    runs-on: ubuntu-latest # has Helm
    env:
      RECKONER_COURSE_FILE: examples/shop/course.yml
      ENVIRONMENT: ${{ matrix.environment }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.RECKONER_NG_SOURCE }}
      - run: reckoner-ng lint --strict
      - name: Log in
        run: |
          umask 077
          printf '%s' "$KUBECONFIG_TEXT" > "$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG_TEXT }}
      # With exec, the signal of a cancelled job reaches reckoner-ng.
      - if: github.event_name == 'pull_request'
        run: exec reckoner-ng plan -e "$ENVIRONMENT" --report report.md
      - if: github.event_name == 'push'
        run: exec reckoner-ng update -a -e "$ENVIRONMENT" --report report.md
      - if: always() && hashFiles('report.md') != ''
        run: cat report.md >> "$GITHUB_STEP_SUMMARY"
