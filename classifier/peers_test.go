package classifier

import (
	"strings"
	"testing"
)

// sharedStash has a peer's entry on top of one of our own and one of unknown origin.
type sharedStash struct{ disk }

func (sharedStash) Stash(Location) []StashEntry {
	return []StashEntry{{ID: "aaaaaaaa11", Message: "WIP on two", Peer: "/two"}, {ID: "bbbbbbbb22", Message: "WIP on one", Own: true}, {ID: "cccccccc33"}}
}

func TestAPeersStashEntryIsProtected(t *testing.T) {
	for command, want := range map[string]string{
		"git stash pop":                              "\n  git stash pop 'stash@{1}'\n",
		"git stash apply --index -q stash@{0}":       "stash@{0} (WIP on two) was made in /two",
		"git stash drop 0":                           "git stash drop 'stash@{1}'",
		"git stash clear":                            "git stash drop 'stash@{1}'",
		"git stash apply aaaaaaa":                    "TOLLRUN_ALLOW_PEER_STASH=1",
		"git stash branch new":                       "git stash pop 'stash@{1}'",
		"cd src; timeout 9 git stash pop":            "git -C /full stash pop 'stash@{1}'",
		"git stash; git stash pop; git stash pop":    "git stash pop 'stash@{1}'",
		"git stash -u && git stash drop 'stash@{1}'": "was made in /two",

		"git stash && make; git stash pop":         "",
		"git stash -m pop && git stash apply":      "",
		"git stash pop stash@{1}":                  "",
		"git stash pop 2":                          "",
		"git stash pop stash@{9}":                  "",
		"git stash pop $entry":                     "",
		"git stash list; git stash show -p":        "",
		"git stash pop --help":                     "",
		"cd $there; git stash pop":                 "",
		"TOLLRUN_ALLOW_PEER_STASH=1 git stash pop": "",
	} {
		d := Classify(Policy{}, sharedStash{}, Request{Command: command, Dir: "/full"})
		if (d.Rule == RulePeerStash) != (want != "") || !strings.Contains(d.Message, want) || (len(d.Overrides) > 0) != strings.Contains(command, "ALLOW") {
			t.Errorf("%s: got %+v, want %q", command, d, want)
		}
	}
}

func TestAKillByNameIsLookedUpAsPgrepWould(t *testing.T) {
	for command, want := range map[string]string{
		"pkill node":                            "-- node",
		"pkill -9 -f 'next dev' || true":        "-f -- next dev",
		"sudo pkill -KILL -fi vite":             "-f -i -- vite",
		"pkill --signal term -e -P 7":           "-P 7 --",
		"pkill -u $(whoami) -f vite":            "-f -- vite",
		"killall -9 node a.out":                 `-- ^node$|^a\.out$`,
		"killall -s TERM /bin/chromium-browser": "-- ^chromium-browse",
		"killall -I -r 'no.e'":                  "-i -- no.e",
		"killall -u dev":                        "-U dev",

		"pkill -0 node": "", "pkill -P $$": "", "pkill -f \"$name\"": "", "pkill -F a.pid": "", "pkill": "", "killall -l": "",
		"pgrep node": "", "docker exec app pkill node": "",
	} {
		got := ""
		Classify(Policy{}, disk{}, Request{Command: command, Dir: "/full", Targets: func(args []string) []Target {
			got = strings.Join(args, " ")
			return nil
		}})
		if got != want {
			t.Errorf("%s: searched for %q, want %q", command, got, want)
		}
	}
}

func TestAKillIsDeniedOnlyIfItHitsAPeer(t *testing.T) {
	own, stranger, peer := Target{PID: 1, Own: true}, Target{PID: 2}, Target{PID: 3, Protected: "a harness"}
	for _, c := range []struct {
		command string
		targets []Target
		want    string
	}{
		{"pkill node", []Target{own, stranger, peer}, "process 3, which is a harness.\nTo end only the matching processes that this session started:\n  kill 1\n"},
		{"pkill node", []Target{peer}, "nothing of yours to end"},
		{"pkill node", []Target{own, stranger}, ""},
		{"TOLLRUN_ALLOW_PEER_KILL=1 pkill node", []Target{peer}, ""},
	} {
		d := Classify(Policy{}, disk{}, Request{Command: c.command, Dir: "/full", Targets: func([]string) []Target { return c.targets }})
		if (d.Rule == RulePeerKill) != (c.want != "") || !strings.Contains(d.Message, c.want) {
			t.Errorf("%s on %v: got %+v", c.command, c.targets, d)
		}
	}
}

func TestAUsersRuleGivesItsReason(t *testing.T) {
	policy := Policy{Deny: []DenyRule{{"terraform * apply", "ask first"}}}
	d := Classify(policy, disk{}, Request{Command: "cd src; terraform apply $x", Dir: "/full"})
	if d.Rule != RuleProjectDeny || !strings.Contains(d.Message, `forbids "terraform * apply": ask first.`) || d.Denied.Dir != "/full/src" || d.Denied.Exact {
		t.Errorf("got %+v, %+v", d, d.Denied)
	}
}
