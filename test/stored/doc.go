// Package stored checks that what users stored with any release opens, whole, in
// this build. Each directory of testdata is a store, with what the build that made
// it reported of it. hack/store-fixture makes them, and they never change.
package stored
