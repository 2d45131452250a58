//go:build linux

package compat

import (
	"flag"
	"path/filepath"
	"testing"
)

var released = flag.String("released", "", "the `directory` of the released tollrun")

func TestTheReleasedClientStartsAndUsesThisDaemon(t *testing.T) {
	if *released == "" {
		t.Skip("make test-released builds it from the git history")
	}
	e := newEnv(t, "none")
	e.Vars = append(e.Vars, "OLD="+filepath.Join(*released, "tollrun"), "NEW="+e.Tollrun+"d")
	succeed(e, `mkdir ~/bin && cp "$OLD" "$NEW" ~/bin/ && PATH=~/bin:$PATH || exit`+"\n"+read(t, "testdata/client.sh"))
}
