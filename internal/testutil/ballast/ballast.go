// Package ballast gives tests and benchmarks a command of known size.
package ballast

import "fmt"

// Script is shell text that takes that much anonymous memory and keeps it while
// it runs the shell text then. Descriptor 3 is the script's own stdin.
func Script(mebibytes int, then string) string {
	// dd fills its whole buffer before the first byte comes out, and then blocks on the pipe.
	return fmt.Sprintf(`exec 3<&0; dd if=/dev/zero ibs=%[1]dM obs=4k count=1 iflag=fullblock 2>/dev/null | { head -c 1 >/dev/null; %[2]s; }`, mebibytes, then)
}
