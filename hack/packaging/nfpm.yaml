# hack/packaging/dist sets the variables, and fills $ROOT.
name: tollrun
arch: ${GOARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: devel
maintainer: The tollrun authors
homepage: https://github.com/tollrun/tollrun
license: MIT
description: |-
  Keeps a machine usable while coding agents run shell commands
  tollrun denies the few dangerous commands of coding agents, queues their heavy
  checks, and gives each a cgroup, a memory limit, a deadline and an owner.
suggests: [git]

contents:
  - { expand: true, src: "${ROOT}/usr/bin/*", dst: /usr/bin/ }
  - { expand: true, src: "${ROOT}/usr/lib/systemd/system/*", dst: /usr/lib/systemd/system/ }
  - { expand: true, src: "${ROOT}/usr/lib/sysusers.d/*", dst: /usr/lib/sysusers.d/ }
  - { expand: true, src: "${ROOT}/usr/share/man/man1/*", dst: /usr/share/man/man1/ }
  - { expand: true, src: "${ROOT}/usr/share/man/man8/*", dst: /usr/share/man/man8/ }
  - { expand: true, src: "${ROOT}/usr/share/tollrun", dst: /usr/share/tollrun, type: tree }
  - { expand: true, src: "${ROOT}/usr/share/bash-completion/completions/*", dst: /usr/share/bash-completion/completions/ }
  - { expand: true, src: "${ROOT}/usr/share/fish/vendor_completions.d/*", dst: /usr/share/fish/vendor_completions.d/ }
  - { expand: true, src: "${ROOT}/usr/share/zsh/site-functions/*", dst: /usr/share/zsh/vendor-completions/, packager: deb }
  - { expand: true, src: "${ROOT}/usr/share/zsh/site-functions/*", dst: /usr/share/zsh/site-functions/, packager: rpm }
  - { expand: true, src: "${ROOT}/usr/share/doc/tollrun/LICENSE", dst: /usr/share/doc/tollrun/copyright, packager: deb }
  - { type: dir, dst: /usr/share/licenses/tollrun, packager: rpm }
  - { expand: true, src: "${ROOT}/usr/share/doc/tollrun/LICENSE", dst: /usr/share/licenses/tollrun/LICENSE, type: license, packager: rpm }

scripts:
  postinstall: hack/packaging/postinstall
  preremove: hack/packaging/preremove
  postremove: hack/packaging/postremove

rpm:
  compression: zstd
  buildhost: localhost
