// Package harmless runs ordinary workflows with and without tollrun, and fails on any difference.
//
// A plain go test runs those that need only small tools. make test-harmless runs them all.
package harmless
