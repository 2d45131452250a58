// Package modes tests the ways to deploy the daemon, with the real binaries: as
// a system service, rootless, and as a container sidecar. Most of the tests
// change the machine that they run on, so they need a guest: see hack/test-kernel.
package modes
