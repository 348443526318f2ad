name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    # The sandbox takes RabbitMQ 4.3 from Debian's mirror, so on Ubuntu those tests would be skipped.
    container:
      image: python:3.11-bookworm
      options: --init
    timeout-minutes: 60
    env:
      WARREN_REQUIRE_ALL_VERSIONS: "1"
    steps:
      - uses: actions/checkout@v4
      # The checkout belongs to the runner's user, and git refuses it to the container's root.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make test

  e2e:
    # This runner has Docker and kind.
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: make e2e NODE=kind
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: e2e-logs
          path: build/e2e
