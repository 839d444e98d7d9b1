name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup default stable && rustup update stable
      - name: Build and check the manylinux wheel
        if: runner.os == 'Linux'
        run: scripts/wheel
      - name: Build and check the wheel
        if: runner.os != 'Linux'
        run: |
          pip wheel --no-deps --wheel-dir dist .
          python scripts/check_wheel.py dist/*.whl ${{ matrix.os == 'windows-11-arm' && '--no-deps' || '' }}
      - name: Run the stand-alone command, and archive it, because an artifact loses its executable bit
        run: |
          python -m zipfile --extract dist/*.whl unpacked
          mv unpacked/*.data/scripts command
          chmod +x command/basketry*
          command/basketry rules examples/sales.csv -o report.html
          cp LICENSE command/
          tar -czf "dist/basketry-${{ matrix.os }}.tar.gz" -C command .
      - uses: actions/upload-artifact@v4
        with:
          name: basketry-${{ matrix.os }}
          path: dist/
