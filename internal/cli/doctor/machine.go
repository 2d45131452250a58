package doctor

import (
	"strings"

	"github.com/tollrun/tollrun/internal/proc"
)

func (d *doctor) watchers() []Check {
	if problem, fix := d.client.WatcherShortage(); problem != "" {
		return []Check{warn("inotify", problem, strings.ToUpper(fix[:1])+fix[1:]+".")}
	}
	return nil
}

func windowsDrive() []Check {
	if !proc.OnWSL2() {
		return nil
	}
	var points []string
	for _, drive := range proc.WindowsDrives() {
		points = append(points, drive.Point)
	}
	if len(points) == 0 {
		return []Check{warn("disk", "no Windows drive is mounted, so a job can fill the one that holds this distribution without being stopped",
			"Set enabled = true under [automount] in /etc/wsl.conf, or mount the drive: sudo mount -t drvfs C: /mnt/c")}
	}
	return []Check{ok("disk", "the Windows drives at "+strings.Join(points, ", ")+" are watched")}
}
