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
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # A test installs the package from this repository, which git cannot do from a shallow clone.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          # The last one is the default.
          python-version: |
            3.14
            3.11
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: make --output-sync test-full
