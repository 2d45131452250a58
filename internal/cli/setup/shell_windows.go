package setup

import "errors"

var errNoShell = errors.New("init writes hooks for a POSIX shell. On Windows, add this command to the harness's pre-tool hook yourself: tollrun hook --adapter NAME")
