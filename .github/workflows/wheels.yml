# Builds what a release uploads, and tests each wheel on its own platform. It publishes nothing.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      # The oldest that is supported. One wheel serves it and every later version.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - run: rustup default 1.95
      - run: python scripts/licences.py
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist
          manylinux: "2_28"
          rust-toolchain: "1.95"
      - run: python scripts/installs.py dist/*.whl
      # These machines have no GPU.
      - run: >-
          cargo test --profile quick --no-default-features
          --workspace --exclude spanwood-gpu --exclude spanwood-python
      # The tests' own dependencies need a later version.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python scripts/installs.py --test dist/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: rustup default 1.95
      - run: pipx run build --sdist
      - run: python3 scripts/installs.py dist/*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
