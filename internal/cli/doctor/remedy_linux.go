package doctor

import (
	"io/fs"
	"slices"
)

// useSystemDaemon says how to get from a daemon of one's own to a privileged one, on the machine with this root.
func useSystemDaemon(root fs.FS, isRoot bool) string {
	const join = `sudo usermod -aG tollrun "$USER", then log in again.`
	has := func(path string) bool {
		_, err := fs.Stat(root, path)
		return err == nil
	}
	units := []string{"etc/systemd/system/tollrund.service", "usr/local/lib/systemd/system/tollrund.service", "usr/lib/systemd/system/tollrund.service"}
	switch {
	case isRoot:
		return "Root is not enough here. In a container, mount /run/tollrun from a tollrund --sidecar. On a host, boot a kernel with the memory controller and BTF."
	case !has("run/systemd/system"):
		return "Use the system daemon: sudo groupadd --force --system tollrun, have your supervisor run tollrund --system as root, " + join
	case !slices.ContainsFunc(units, has):
		return "Use the system daemon: install tollrun's package, or sudo make install. Then run tollrun doctor again."
	}
	return "Use the system daemon: sudo systemd-sysusers tollrun.conf && sudo systemctl enable --now tollrund && " + join
}
