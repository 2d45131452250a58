package clock

import "time"

// No daemon runs on Windows.
func uptime() time.Duration { return 0 }
