package classifier

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
)

// version counts the changes to how the tables are read.
const version = 1

// Policy is the part of the configuration that decisions depend on.
type Policy struct {
	// Resource is the queue for heavy checks. With none, nothing is queued.
	Resource string
	// Toolchains names the tables of heavy checks. Nil means node alone.
	Toolchains []string
	// Heavy and Light are patterns of the project's own, such as "just ci*".
	// Light wins over Heavy and over the tables.
	Heavy, Light []string
	// Protect guards partial clones.
	Protect bool
	// Deny holds the user's own rules.
	Deny []DenyRule `json:",omitempty"`
}

// DenyRule denies the commands that match a pattern like those of Policy.Heavy.
type DenyRule struct {
	Pattern string
	// Reason is told to the model. It may be empty.
	Reason string
}

// Validate reports the first toolchain or pattern that cannot be used.
func (p Policy) Validate() error {
	for _, name := range p.Toolchains {
		if !slices.Contains(Toolchains(), name) {
			return fmt.Errorf("unknown toolchain %q: choose from %s", name, strings.Join(Toolchains(), ", "))
		}
	}
	queued := slices.Concat(p.Heavy, p.Light)
	for i, pattern := range slices.Concat(queued, p.denyPatterns()) {
		switch fields := strings.Fields(pattern); {
		case len(fields) == 0 || strings.Trim(fields[0], "*") == "":
			return fmt.Errorf("the pattern %q must start with a program's name, as in \"just ci*\"", pattern)
		case strings.ContainsAny(pattern, "|&;<>()$`'\"\\"):
			return fmt.Errorf("the pattern %q has shell syntax in it: write the plain words of one command, with * for any text", pattern)
		case strings.Contains(fields[0], "="):
			return fmt.Errorf("the pattern %q starts with an assignment: start with the program's name", pattern)
		case builtins.has(fields[0]) && i < len(queued):
			return fmt.Errorf("the pattern %q names a shell builtin, which cannot be queued", pattern)
		}
	}
	return nil
}

// Identity names this classifier: its version, its rules and the policy.
// Policies that differ only in the order of their lists have the same one.
func (p Policy) Identity() string {
	toolchains := slices.DeleteFunc(Toolchains(), func(name string) bool { return !p.enables(name) })
	set := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	hash := fnv.New32a()
	fmt.Fprintf(hash, "%q %q %q %q %t", p.Resource, toolchains, set(p.Heavy), set(p.Light), p.Protect)
	if len(p.Deny) > 0 {
		fmt.Fprintf(hash, " %q", set(p.denyPatterns()))
	}
	return fmt.Sprintf("%d-%s-%08x", version, rulesDigest, hash.Sum32())
}

func (p Policy) denyPatterns() (patterns []string) {
	for _, rule := range p.Deny {
		patterns = append(patterns, rule.Pattern)
	}
	return patterns
}

// rulesDigest stands for the tables. Hashing them would slow every hook down, so
// a test keeps it current.
const rulesDigest = "534b4b94"

func (p Policy) enables(toolchain string) bool {
	if commonRules.has(toolchain) {
		return p.Toolchains == nil || len(p.Toolchains) > 0
	}
	if p.Toolchains == nil {
		return toolchain == "node"
	}
	return slices.Contains(p.Toolchains, toolchain)
}

// Toolchains lists the names that Policy.Toolchains accepts.
func Toolchains() []string {
	return []string{"node", "go", "rust", "python", "jvm", "make", "js-tools", "dotnet", "ruby", "php", "elixir", "swift", "zig"}
}
