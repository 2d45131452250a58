package proc

import (
	"slices"
	"testing"
)

func TestWindowsDrivesStandForTheRootFileSystem(t *testing.T) {
	drives := windowsDrives(parseMounts(`70 60 8:32 / / rw,relatime - ext4 /dev/sdc rw,discard
71 70 0:30 / /usr/lib/wsl/drivers ro,noatime - 9p drivers ro,aname=drivers;fmask=222
72 70 0:61 / /mnt/c rw,noatime - 9p C:\134 rw,aname=drvfs;path=C:\;uid=1000
73 70 0:62 / /mnt/d rw,noatime - virtiofs drvfsD1 rw
74 70 0:63 / /share rw - virtiofs share rw
`))
	want := []FileSystem{{Mount{Device: "8:32", Point: "/mnt/c"}, "/mnt/c"}, {Mount{Device: "8:32", Point: "/mnt/d"}, "/mnt/d"}}
	if !slices.Equal(drives, want) {
		t.Errorf("got %+v", drives)
	}
}
