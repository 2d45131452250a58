package hook

// canWrap is false: Windows has no wrapper and no daemon, so the hook only denies.
const canWrap = false
