package hook

// hasDaemon is false: Windows has no wrapper and no daemon, so the hook only denies.
const hasDaemon = false
