package hook

import "os"

// hasDaemon is false: Windows has no wrapper and no daemon, so the hook only denies.
const hasDaemon = false

func firstParent() int { return os.Getppid() }

func runByPerson() bool { return false }
