// Package compat checks that what the last release left on users' machines
// works with this build: its store, its evidence bundles, the files that its init
// wrote, and its client. The release itself made all of testdata/released, under
// make record-released.
package compat
