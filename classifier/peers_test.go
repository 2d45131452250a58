package classifier

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
)

// sharedStash has a peer's entry on top of one of our own and one of unknown origin.
type sharedStash struct{ disk }

func (sharedStash) Stash(Location) []StashEntry {
	return []StashEntry{{ID: "aaaaaaaa11", Message: "WIP on two", Peer: "/two"}, {ID: "bbbbbbbb22", Message: "WIP on one", Own: true}, {ID: "cccccccc33"}}
}

func (sharedStash) Worktrees(Location) []string { return []string{"/full", "/tmp/trees/web"} }

// crowd has a peer at work in /full and living in /tmp/trees/web. It notes the searches, which all find its targets.
type crowd struct {
	targets  []Target
	searches []string
	own      string
}

func (c *crowd) Targets(s Search) []Target {
	var text []string
	add := func(name string, value any, set bool) {
		if set {
			text = append(text, fmt.Sprint(name, value))
		}
	}
	add("pids ", s.PIDs, s.PIDs != nil)
	add("file ", s.PIDFile, s.PIDFile != "")
	add("ports ", s.Ports, s.Ports != nil)
	add("", strings.Join(s.Pgrep, " "), s.Pgrep != nil)
	add("ps", "", s.Listed)
	add("names", "", s.NamesOnly)
	for _, filter := range s.Filters {
		add(map[bool]string{true: "!"}[filter.Invert], filter.Pattern, true)
	}
	if s.Tmux != nil {
		add("tmux ", cmp.Or(s.Tmux.Socket, s.Tmux.TempDir+":"+s.Tmux.Name), true)
		add("", strings.Join(s.Tmux.List, " "), s.Tmux.List != nil)
	}
	c.searches = append(c.searches, strings.Join(text, " "))
	return c.targets
}

func (*crowd) FreePort(above int) int { return above + 1 }

func (*crowd) Coworker(worktree string) string { return map[string]string{"/full": "a peer"}[worktree] }

func (*crowd) Resident(dir string) string {
	return map[string]string{"/tmp/trees/web": "a peer", "/tmp": "a peer"}[path.Clean(dir)]
}

func (*crowd) Matches(string, []string) []string { return nil }

func (c *crowd) IsOwn(worktree string) bool { return worktree == c.own }

func (*crowd) LockHolder(lock string) string {
	return map[string]string{"/full/.git/index.lock": "a git"}[path.Clean(lock)]
}

func (c *crowd) classify(command string) Decision {
	return Classify(Policy{}, sharedStash{}, Request{Command: command, Dir: "/full", Peers: c})
}

func TestAStashEntryFromAnotherWorktreeOfOnesOwnIsNoPeers(t *testing.T) {
	if d := (&crowd{own: "/two"}).classify("git stash pop"); d.Action != Pass {
		t.Errorf("got %+v", d)
	}
	moves := "git stash push -- a.txt && git worktree add /tmp/new && cd /tmp/new && git stash pop"
	if d := new(crowd).classify(moves); d.Action != Pass {
		t.Errorf("got %+v", d)
	}
}

func TestWorkIsProtectedWhereAPeerWorks(t *testing.T) {
	for rule, commands := range map[string][]string{
		RulePeerChanges: {
			"git reset --hard", "git reset -q --hard origin/main", "cd src && git clean -fdx", "git clean --force -d .", "git clean -f -e keep",
			"git checkout .", "git checkout HEAD -- .", "git checkout -- :/", "git checkout -f main", "git switch --discard-changes main",
			"git restore .", "git restore -SW .", "git restore --source HEAD~1 -- /full", "git checkout -- '*'",
			"git stash", "git stash -u", "git stash push -m wip", "git stash save work in progress", "git stash -- .",
			"cd /tmp && git -C /full reset --hard", "sh -c 'git stash; make; git stash pop'",
			"git reset --har", "git clean --forc", "git switch --disc main", "git stash --mess wip", "git restore --st --w .", "git checkout -- ./*",
		},
		RulePeerWorktree: {
			"git worktree remove --force /tmp/trees/web", "git worktree remove web", "git worktree move ../tmp/trees/web /tmp/b",
			"rm -rf /tmp/trees/web", "cd /tmp && rm -r .", "rm --rec /tmp/trees/web",
		},
		RuleIndexLock: {"rm .git/index.lock", "rm -f /full/.git/*.lock", "cd .git; unlink index.lock", "rm -f $(git rev-parse --show-toplevel)/.git/index.lock"},
		"": {
			"git reset", "git reset --soft HEAD~1", "git reset --keep main", "git clean -n", "git clean -fdn", "git clean -fd -- build",
			"git checkout main", "git checkout -- a.txt", "git checkout -f -- a.txt", "git checkout -p .", "git checkout -b fix", "git switch -c fix",
			"git restore a.txt", "git restore --staged .", "git stash push -- a.txt", "git stash -m wip -- a.txt", "git stash list", "git stash --staged",
			"git clean -f --dry", "git restore --stag .", "git checkout -- src/*", "rm -- /tmp/trees/web",
			"git reset --hard -h", "git -C /blobless reset --hard", "cd $there && git reset --hard",
			"git worktree add /full/new && cd /full/new && git reset --hard", "docker exec app git reset --hard",
			"git worktree remove /tmp/trees/mine", "git worktree list", "rm -rf src", "rm /tmp/trees/web", "rm /blobless/.git/index.lock",
		},
	} {
		for _, command := range commands {
			if d := new(crowd).classify(command); d.Rule != rule || rule != "" && !strings.Contains(d.Message, "TOLLRUN_ALLOW_PEER_WORK=1") {
				t.Errorf("%s: got %+v, want the rule %q", command, d, rule)
			}
			d := new(crowd).classify("export TOLLRUN_ALLOW_PEER_WORK=1; " + command)
			if d.Action != Pass || (len(d.Overrides) > 0) != (rule != "") {
				t.Errorf("%s under the override: got %+v", command, d)
			}
		}
	}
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

func TestAKillIsLookedUpAsItsProgramWould(t *testing.T) {
	for want, commands := range map[string][]string{
		"-- node":             {"pkill node", "kill $(pgrep node)", "pgrep node | xargs -r kill -9", "for p in $(pgrep node); do kill $p; done"},
		"-f -- next dev":      {"pkill -9 -f 'next dev' || true", "pgrep -f 'next dev' | while read -r pid; do kill \"$pid\"; done"},
		"-f -i -- vite":       {"sudo pkill -KILL -fi vite"},
		"-P 7 --":             {"pkill --signal term -e -P 7"},
		"-f -- vite":          {"pkill -u $(whoami) -f vite"},
		`-- ^node$|^a\.out$`:  {"killall -9 node a.out", "kill `pidof node a.out`"},
		"-- ^chromium-browse": {"killall -s TERM /bin/chromium-browser"},
		"-i -- no.e":          {"killall -I -r 'no.e'"},
		"-U dev":              {"killall -u dev"},
		"-x -- node":          {"kill $(ps -C node -o pid=)"},

		"pids [12 34]":     {"kill 12 34", "kill -9 12 34", "/bin/kill -s KILL -- 12 34", "p='12 34'; kill -TERM $p", "sudo kill 12 34 %1 $!"},
		"-g 12":            {"kill -9 -12", "kill -- -12"},
		"file /full/a.pid": {"kill $(cat a.pid)", "pkill -F a.pid", "cat a.pid | xargs kill"},

		"ports [3000]": {
			"lsof -ti:3000 | xargs kill -9", "kill -9 $(lsof -t -i :3000)", "kill $(lsof -nP -tiTCP:3000 -sTCP:LISTEN 2>/dev/null || true)",
			`pid=$(lsof -ti tcp:3000); [ -n "$pid" ] && kill $pid`, `pid=$(lsof -ti:3000); echo "$pid" | xargs kill`,
			"lsof -i :3000 | grep LISTEN | awk '{print $2}' | xargs -I{} kill {}", "lsof -ti:3000 | xargs -I% sh -c 'kill %'",
			"lsof -i -P | grep :3000 | awk '{print $2}' | sort -u | xargs kill", `bash -c "kill $(lsof -ti:3000)"`,
			"fuser -k 3000/tcp", "fuser -k -9 -n tcp 3000", "kill $(fuser 3000/tcp 2>/dev/null)", "npx kill-port 3000", "npx fkill -f :3000",
			`kill $(ss -ltnp 'sport = :3000' | grep -oP 'pid=\K\d+')`, "netstat -tlnp | grep '0.0.0.0:3000 ' | awk '{print $7}' | cut -d/ -f1 | xargs kill",
			"PORT=3000; lsof -ti:$PORT | xargs kill",
		},
		"ports [3000 3001 3002]":     {"lsof -ti:3000-3002 | xargs kill", "kill-port --port 3000,3001,3002", "fuser -k 3000/tcp 3001/tcp 3002/tcp"},
		"ports [3000]; ports [3001]": {"for p in 3000 3001; do lsof -ti:$p | xargs kill; done"},

		"ps":                    {"kill -9 -1"},
		"ps (?:vite) !(?:grep)": {"ps aux | grep vite | grep -v grep | awk '{print $2}' | xargs kill", "kill $(ps -eo pid,args | grep vite | grep -v grep | cut -c1-7)"},
		`ps (?i:a|b\+)`:         {`ps -ef | grep -i 'a\|b+' | awk '{print $2}' | xargs kill`},
		"ps [v]ite":             {"kill $(ps ax | awk '/[v]ite/ {print $1}')"},
		"ps names (?:node)":     {"ps -e | grep node | awk '{print $1}' | xargs kill"},

		"tmux /tmp:default":                      {"tmux kill-server", "tmux kill-session -a -t mine", `tmux ls \; kill-server`},
		"tmux /run:mine":                         {"TMUX=/a/b,1,0 TMUX_TMPDIR=/run tmux -L mine kill-server"},
		"tmux /full/s":                           {"tmux -S s kill-server", "TMUX=/full/s,1,0 tmux kill-server"},
		"tmux /tmp:default list-panes -s -t dev": {"tmux kill-session -t dev"},
		"tmux /tmp:default list-panes -t dev:1":  {"tmux killw -tdev:1"},
		"-f -- ^SCREEN.*S ?dev( |$)":             {"screen -S dev -X quit", "screen -XS dev quit"},
		"-f -- ^[^ ]*zellij --server ":           {"zellij kill-all-sessions -y"},

		"": {
			"pkill -0 node", "pkill -P $$", `pkill -f "$name"`, "pkill", "pkill -g 0", "killall -l", "pgrep node", "docker exec app pkill node",
			"kill -0 12", "kill -s 0 12", "kill -l 9", "kill %1", "kill $!", "kill 0", "kill -9", "kill -0 $(lsof -ti:3000)", "lsof -ti:3000",
			"fuser 3000/tcp", "fuser -k 3000/udp", "lsof -ti udp:3000 | xargs kill", "lsof -ti:$PORT | xargs kill", "lsof -t a.txt | xargs kill",
			"./server & echo $! >a.pid; kill $(cat a.pid)", "ps | grep node | xargs kill", "lsof -ti:3000 | wc -l | xargs kill",
			"tmux ls", "tmux new -d 'sleep 1'", "tmux -L $name kill-server", "tmux kill-session -t $name", "screen -ls", "zellij ls",
		},
	} {
		for _, command := range commands {
			var c crowd
			if c.classify(command); strings.Join(c.searches, "; ") != want {
				t.Errorf("%s: searched for %q, want %q", command, c.searches, want)
			}
		}
	}
}

func TestAKillIsDeniedOnlyIfItHitsAPeer(t *testing.T) {
	own, stranger := Target{PID: 1, Relation: Own}, Target{PID: 2}
	peer, editor := Target{PID: 3, Relation: Peer, What: "a harness"}, Target{PID: 4, Relation: Bystander, What: "an editor"}
	for _, c := range []struct {
		command string
		targets []Target
		want    string
	}{
		{"pkill node", []Target{own, stranger, peer}, "process 3, which is a harness.\nTo end only the matching processes that this session started:\n  kill 1\n"},
		{"pkill node", []Target{peer}, "nothing of yours to end"},
		{"pkill node", []Target{own, stranger}, ""},
		{"pkill -f vite", []Target{own, editor}, "an editor"},
		{"kill 4", []Target{editor}, ""},
		{"fuser -k 3000/tcp", []Target{{PID: 3, Relation: Peer, What: "a server", Port: 3000}}, "Port 3000 belongs to process 3, which is a server.\nLeave it running, and use port 3001"},
		{"pgrep node | head -n 1 | xargs kill", []Target{own, peer}, ""},
		{"pgrep node | head -n 1 | xargs kill", []Target{peer}, "process 3"},
	} {
		d := (&crowd{targets: c.targets}).classify(c.command)
		if (d.Rule == RulePeerKill) != (c.want != "") || !strings.Contains(d.Message, c.want) {
			t.Errorf("%s on %v: got %+v", c.command, c.targets, d)
		}
	}
}

func TestTheOverrideOfAKillIsPassedOn(t *testing.T) {
	c := crowd{targets: []Target{{PID: 1, Relation: Own}, {PID: 3, Relation: Peer}}}
	for command, want := range map[string][]int{
		"TOLLRUN_ALLOW_PEER_KILL=1 pkill node":                    {3},
		"TOLLRUN_ALLOW_PEER_KILL=1 lsof -ti:3000 | xargs kill -9": {3},
		"lsof -ti:3000 | TOLLRUN_ALLOW_PEER_KILL=1 xargs kill -9": {3},
		"TOLLRUN_ALLOW_PEER_KILL=1 ./stop.sh":                     nil,
	} {
		if d := c.classify(command); d.Action != Pass || !d.Work.AllowsPeerKill || !slices.Equal(d.Work.PeerKills, want) || len(d.Overrides) != len(want) {
			t.Errorf("%s: got %+v", command, d)
		}
	}
	if d := c.classify("./stop.sh; echo TOLLRUN_ALLOW_PEER_KILL=1"); d.Work.AllowsPeerKill {
		t.Errorf("got %+v", d)
	}
}

func TestAUsersRuleGivesItsReason(t *testing.T) {
	policy := Policy{Deny: []DenyRule{{"terraform * apply", "ask first"}}}
	d := Classify(policy, disk{}, Request{Command: "cd src; terraform apply $x", Dir: "/full"})
	if d.Rule != RuleProjectDeny || !strings.Contains(d.Message, `forbids "terraform * apply": ask first.`) || d.Denied.Dir != "/full/src" || d.Denied.Exact {
		t.Errorf("got %+v, %+v", d, d.Denied)
	}
}
