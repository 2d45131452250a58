//go:build unix

package setup

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/cli"
	"github.com/tollrun/tollrun/internal/testutil"
)

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, allCommands(child)...)
	}
	return all
}

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	paths := []string{"tollrund"}
	for _, cmd := range allCommands(cli.Root()) {
		paths = append(paths, cmd.CommandPath())
	}
	for _, path := range paths {
		result := e.Bash(path + " --help")
		_, examples, _ := strings.Cut(result.Stdout, "\nExamples:\n")
		examples, _, _ = strings.Cut(examples, "\n\n")
		if result.Code != 0 || !strings.Contains(examples, path) {
			t.Errorf("%s --help shows no example of it: %+v", path, result)
		}
	}
}

func TestExamplesAreValidCommands(t *testing.T) {
	t.Parallel()
	checked := 0
	for _, cmd := range allCommands(cli.Root()) {
		segments, _ := classifier.Commands(cmd.Example)
		for _, segment := range segments {
			if len(segment.Argv) == 0 || segment.Argv[0] != "tollrun" {
				continue
			}
			checked++
			found, args, err := cli.Root().Find(segment.Argv[1:])
			if err == nil && !found.DisableFlagParsing {
				if err = found.ParseFlags(args); err == nil {
					err = found.ValidateArgs(found.Flags().Args())
				}
			}
			if err != nil {
				t.Errorf("%s: %v", segment.Text, err)
			}
		}
	}
	if commands := len(allCommands(cli.Root())); checked < commands {
		t.Errorf("only %d examples were read, for %d commands", checked, commands)
	}
}

// The daemon's page is not generated, because its command lies in a main package.
func TestAgentManualHasEveryFlag(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../hack/packaging/tollrund.8")
	testutil.Must(t, err)
	flags := func(text string) []string {
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`--[a-z-]+`).FindAllString(text, -1))))
	}
	options, _, _ := strings.Cut(strings.ReplaceAll(string(page), `\-`, "-"), ".SH SIGNALS")
	if described, real := flags(options), flags(testutil.New(t).Bash("tollrund --help").Stdout); !slices.Equal(described, real) {
		t.Errorf("the page has %q, and tollrund has %q", described, real)
	}
}

func TestShellsComplete(t *testing.T) {
	t.Parallel()
	const line = "tollrun init --adapter cl"
	for _, c := range []struct{ shell, needs, script string }{
		{"bash", "/usr/share/bash-completion/bash_completion", `. /usr/share/bash-completion/bash_completion; . <(tollrun completion bash)
			COMP_LINE=$LINE COMP_POINT=${#LINE} COMP_WORDS=($LINE) COMP_CWORD=3; __start_tollrun 2>/dev/null; echo "${COMPREPLY[@]}"`},
		{"fish", "/", `tollrun completion fish | source; complete -C "$LINE"`},
		// Only a real terminal has zsh's completion system, so this takes the list as it is handed over.
		{"zsh", "/", `compdef() { :; }; _describe() { echo $completions; }; . <(tollrun completion zsh); words=(${=LINE}) CURRENT=4; _tollrun`},
	} {
		t.Run(c.shell, func(t *testing.T) {
			t.Parallel()
			testutil.NeedProgram(t, c.shell)
			if _, err := os.Stat(c.needs); err != nil {
				t.Skip(err)
			}
			e := testutil.New(t)
			e.Vars = append(e.Vars, "LINE="+line)
			if result := e.Finish(e.Command(c.shell, "-c", c.script)); !strings.Contains(result.Stdout, "claude-code") {
				t.Errorf("%q is completed to %+v", line, result)
			}
		})
	}
}

func TestManualsAreNotLinkedIn(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "go")
	linked, err := exec.Command("go", "list", "-deps", "../../cmd/tollrun").Output()
	testutil.Must(t, err)
	if found := regexp.MustCompile(`cobra/doc|md2man|blackfriday|yaml|testing\n`).Find(linked); found != nil {
		t.Errorf("tollrun links %s", found)
	}
}
