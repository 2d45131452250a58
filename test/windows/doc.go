// Package windows tests the Windows build of the hook under Wine: see make test-wine.
package windows
