//go:build !linux && !darwin

package diskguard

import "errors"

// No file system is watched where the system does not tell who writes.
func readSpace(string) (space, error) { return space{}, errors.ErrUnsupported }
