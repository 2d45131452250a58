// Package containers tests the real daemon with the containers that a session starts:
// against a mock engine anywhere, and against Docker and Podman under hack/test-engines.
package containers
