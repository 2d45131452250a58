package proc

import (
	"strings"
	"testing"
)

func TestRuntimeID(t *testing.T) {
	id := strings.Repeat("0123456789abcdef", 4)
	for path, want := range map[string]string{
		"/docker/" + id:                         id[:12],
		"/system.slice/docker-" + id + ".scope": id[:12],
		"/kubepods.slice/kubepods-pod1.slice/cri-containerd-" + id + ".scope/" + strings.Repeat("f", 64): id[:12],
		"/user.slice/user-1000.slice/user@1000.service/docker-" + id + ".scope":                          "",
		"/user.slice/user-1000.slice/session-3.scope":                                                    "",
	} {
		if got := runtimeID(path); got != want {
			t.Errorf("%s = %q, want %q", path, got, want)
		}
	}
}
