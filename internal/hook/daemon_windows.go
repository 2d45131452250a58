package hook

// hasDaemon is false: Windows has no wrapper and no daemon, so the hook only denies.
const hasDaemon = false

func nobodyReads() bool { return false }

func runByPerson() bool { return false }
