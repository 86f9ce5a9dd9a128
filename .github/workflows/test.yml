name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04 # x86-64, as ns-3's wheel needs
    timeout-minutes: 90
    env:
      PIP_NO_CACHE_DIR: "1" # or torch's CUDA libraries would be on the disk twice
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.11" # the one that constraints.txt was resolved for

      - name: Make room for torch, whose default build brings several GB of CUDA libraries
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet

      # The image has Chromium, and Ubuntu's package would put a snap in its place, which cannot read the tests' pages in /tmp.
      # The tests start it with --no-sandbox, so AppArmor's limit on user namespaces does not matter.
      # V2XLAB_REFERENCE_DATA is not set, so the tests that need other people's data skip; -rfEs lists them.
      - name: Set up, lint, type-check and test
        run: make test TEST_PACKAGES="xvfb xauth"
        env:
          PYTEST_ADDOPTS: -rfEs
