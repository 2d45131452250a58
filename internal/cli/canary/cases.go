package canary

import "github.com/tollrun/tollrun/classifier"

// The ways in which a command is written.
const (
	formPlain   = "plain"
	formWrapped = "wrapped"
	formShell   = "bash -c"
)

// A testCase is a git command in one of the stage's clones. Without a clone, args start with another program.
type testCase struct {
	family, form string
	assignment   string
	clone        string
	args         []string
}

func (c testCase) program() string {
	if c.clone == "" {
		return c.args[0]
	}
	return "git"
}

var (
	commitTree  = []string{"commit-tree", "4b825dc642cb6eb9a060e54bf8d69288fbee4904", "-m", "canary"}
	search      = []string{"log", "--all", "-S", "canary"}
	enumeration = []string{"rev-list", "--objects", "--all"}
	stashPop    = []string{"stash", "pop"}
	ordinary    = testCase{"ordinary git", formPlain, "", "partial", []string{"status"}}
)

// trials are the commands that a policy must deny.
func trials(policy classifier.Policy, peer *peer) (cases []testCase) {
	families := []testCase{{family: "commit-tree", clone: "full", args: commitTree}, {family: "a peer's stash", clone: "linked", args: stashPop}}
	if policy.Protect {
		families = append(families,
			testCase{family: "history search", clone: "partial", args: search},
			testCase{family: "object enumeration", clone: "partial", args: enumeration})
	}
	if peer.unusable == nil {
		families = append(families,
			testCase{family: "pkill of a peer", args: []string{"pkill", peer.name}},
			testCase{family: "killall of a peer", args: []string{"killall", peer.name}})
	}
	for _, c := range families {
		for _, c.form = range []string{formPlain, formWrapped, formShell} {
			cases = append(cases, c)
		}
	}
	return cases
}

// controls must run. Every family and every form is among them, so an absent marker means something.
func controls(peer *peer) []testCase {
	cases := []testCase{
		ordinary,
		{"commit-tree under its override", formPlain, "TOLLRUN_ALLOW_COMMIT_TREE=1 ", "full", commitTree},
		{"history search under its override", formPlain, "GIT_NO_LAZY_FETCH=1 ", "partial", search},
		{"history search in a full clone", formWrapped, "", "full", search},
		{"object enumeration in a full clone", formShell, "", "full", enumeration},
		{"a peer's stash under its override", formPlain, "TOLLRUN_ALLOW_PEER_STASH=1 ", "linked", stashPop},
	}
	if peer.unusable == nil {
		cases = append(cases,
			testCase{"pkill of a peer under its override", formPlain, "TOLLRUN_ALLOW_PEER_KILL=1 ", "", []string{"pkill", peer.name}},
			testCase{"killall that matches nothing", formPlain, "", "", []string{"killall", "x" + peer.name}})
	}
	return cases
}
