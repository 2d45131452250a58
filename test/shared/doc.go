// Package shared runs real multiplexers and build daemons in sessions.
//
// Gradle, Bazel and sccache are large, so only make test-shared runs them.
package shared
