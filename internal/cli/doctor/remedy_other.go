//go:build !linux

package doctor

import "io/fs"

func useSystemDaemon(fs.FS, bool) string {
	return "Only Linux has this. Run the coding agents in a Linux machine or container."
}
