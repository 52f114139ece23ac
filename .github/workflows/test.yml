name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: make test-all

  oldest:
    name: the lower end of every range in pyproject.toml
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.11"
          activate-environment: true
      - run: uv pip install --resolution lowest-direct --torch-backend cpu --all-extras -r pyproject.toml -e .
      - run: uv pip install $(sed -n '/^# For the tests/,$ {/^#/!p}' requirements.txt)
      - run: OMP_NUM_THREADS=1 pytest -n 2
