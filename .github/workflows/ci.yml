name: ci

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  plain-user:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - run: make test

  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      # The tests' scripts are written for a current bash and GNU's dd and timeout.
      - run: |
          brew install bash coreutils
          echo "$(brew --prefix coreutils)/libexec/gnubin" >>"$GITHUB_PATH"
      - run: make test demo
        env:
          TMPDIR: /tmp # a socket's path holds 104 bytes

  root:
    name: ${{ matrix.targets }}
    runs-on: ubuntu-latest
    timeout-minutes: 40
    # The guests boot Debian's kernels on its /usr, and the eBPF objects are its clang's.
    container:
      image: debian:12
      options: --privileged --init
    strategy:
      fail-fast: false
      matrix:
        include:
          - targets: lint lint-workflow vet-cross check-generated check-deploy
            packages: shellcheck clang-14 llvm-14 libbpf-dev
          - targets: test test-plain-user test-portable test-git-oracle demo RACE=1 LONG=1
            packages: gcc libc6-dev zsh fish bash-completion tmux procps psmisc
          - targets: test-harness HARNESSES=all
            packages: bubblewrap socat iproute2 procps
          - targets: test-kernel LONG=1
            packages: containerd runc socat
            guest: true
          - targets: soak-short test-install
            packages: rpm
            guest: true
    env:
      DEBIAN_FRONTEND: noninteractive
      PACKAGES: ${{ matrix.packages }}
      TARGETS: ${{ matrix.targets }}
    steps:
      - name: Install the tools
        run: |
          apt-get update
          echo "ca-certificates git make $PACKAGES" | xargs apt-get install -y --no-install-recommends
          git config --global --add safe.directory '*'
      - name: Install what a guest needs
        if: matrix.guest
        run: >-
          apt-get install -y --no-install-recommends
          qemu-system-x86 busybox-static cpio xz-utils zstd procps systemd dbus dbus-user-session libpam-systemd
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: echo "$TARGETS" | xargs make --keep-going

  release:
    if: github.ref_type == 'tag'
    needs: [plain-user, macos, root]
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - run: make dist
        env:
          VERSION: ${{ github.ref_name }}
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
