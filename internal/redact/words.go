package redact

import (
	"strings"
	"unicode"
)

// A list is words with a space on either side of each. It costs the hook nothing to start.
type list string

func (l list) has(word string) bool {
	return word != "" && !strings.Contains(word, " ") && strings.Contains(string(l), " "+word+" ")
}

const (
	shells list = " sh bash dash zsh ash ksh fish "

	// hasTasks are the programs whose first argument is a subcommand, a task or another program.
	hasTasks list = " apt apt-get aws az bazel bazelisk brew buck2 bun bundle bunx cabal cargo composer conda corepack dart deno docker docker-compose dotnet" +
		" flutter gcloud gem gh git gmake go gradle gradlew hatch helm just kubectl lein make meson mise mix mvn mvnd mvnw nerdctl next ng ninja nix npm npx nx" +
		" pdm pip pip3 pipenv pixi pnpm pnpx podman poetry rails rake rustup sbt stack swift systemctl task terraform tmux tofu tollrun turbo" +
		" uv uvx vite yarn zig "
	// runsByName are those in which a task follows one of leadsToTask. After `cargo run` or `just run` comes an argument.
	runsByName  list = " bun bundle composer conda deno docker go hatch mise nerdctl npm nx pdm pipenv pixi pnpm podman poetry turbo uv yarn "
	leadsToTask list = " compose dlx exec run run-script task tool x "

	// common are words that every project uses, and that so cannot be anybody's secret.
	common list = " abort add all amend app apply apps archive audit bail base bash bench bin bisect blame blob branch build bundle bus cache cached cargo case" +
		" cat cc cd check checkout cherry ci clean clear cli client clippy clone cmd color commit compile compose config cont count cover coverage cpp create css" +
		" daemon debug default delete deploy describe dev development diff dir dist do doc docker docs done down drop e2e echo elif else env esac eslint eval" +
		" exec exit export false features fetch fi file files filter fix fmt follow for force format fsck gc generate get git go grep hard head hello help" +
		" history html http hup id if in index info init install int integration java jest js json jsx keep kill lib libexec lint list local lock log ls main" +
		" maintenance make master max md merge min mjs mode modules name next no node none npm null objects off ok on only origin out output pack package" +
		" packages parallel patch pick pkg playwright pop prod production prune pull push py pytest python quiet race read rebase ref reflog refs release remote" +
		" repack reset restore rev revert rm rs ruff run script scripts serve server set sh short show sleep soft spec src start stash stat status stop" +
		" submodule switch sync tag tags tail target term test tests text then timeout tmp toml tool tree trimpath true ts tsc tsx txt typecheck types unit" +
		" until up update upstream usr verbose verify version vet vite vitest wait watch web while wip workspace worktree write xml yaml yes yml" +
		" core kb mb gb kib mib gib ms "
)

const (
	// A common word may hold so many digits and single letters, and so many signs. More could be a PIN or a password.
	maxLoose, maxSigns = 4, 8
	// maxPart is the longest run of letters in a name, and maxName the longest name.
	maxPart, maxName = 14, 48
)

// isCommon reports whether a word is made of common ones and small numbers, as HEAD~20, --timeout=30s and test:unit are.
func isCommon(word string) bool {
	loose, signs := 0, 0
	for word != "" {
		run := leading(word, isAlphanumeric)
		switch {
		case run == "" && word[0] > unicode.MaxASCII:
			return false
		case run == "":
			run, signs = word[:1], signs+1
		case isListed(run):
		case isLetter(rune(run[0])):
			if run = leading(run, isLetter); len(run) > 1 && !isListed(run) {
				return false
			} else if len(run) == 1 && run != word { // the last may be a unit
				loose++
			}
		default:
			run = leading(run, isDigit)
			loose += len(run)
		}
		if word = word[len(run):]; loose > maxLoose || signs > maxSigns {
			return false
		}
	}
	return true
}

func isListed(run string) bool { return common.has(strings.ToLower(run)) }

// isName reports whether a word reads like the name of a task: test:e2e, lint-staged, assembleDebug.
func isName(word string) bool {
	if word == "" || len(word) > maxName || !isLetter(rune(word[0])) {
		return false
	}
	for part := range strings.FieldsFuncSeq(word, func(r rune) bool { return strings.ContainsRune("-_:.", r) }) {
		if !isCommon(part) && !isCamelCase(part) {
			return false
		}
	}
	return true
}

// isCamelCase is true of words that are run together, and false of random letters.
func isCamelCase(part string) bool {
	for first := true; part != ""; first = false {
		hump := part[:1] + leading(part[1:], isLower)
		if !isLetter(rune(hump[0])) || !isSpoken(hump) || !first && len(hump) < 3 && !isListed(hump) {
			return false
		}
		part = part[len(hump):]
	}
	return true
}

// isSpoken reports whether letters can be a word, or a short abbreviation.
func isSpoken(letters string) bool {
	const maxConsonants = 5
	consonants := 0
	for _, r := range strings.ToLower(letters) {
		if consonants++; strings.ContainsRune("aeiouy", r) {
			consonants = 0
		}
		if !isLetter(r) || consonants > maxConsonants {
			return false
		}
	}
	return len(letters) <= maxPart
}

// isProgram is isName, but a program's name may hold a number: python3.11, sha256sum, g++.
func isProgram(name string) bool {
	name = strings.TrimRight(name, "+")
	if at := strings.IndexFunc(name, isDigit); at > 0 {
		number := leading(name[at:], func(r rune) bool { return isDigit(r) || r == '.' })
		return len(number) <= maxLoose && isName(name[:at]+"-"+name[at+len(number):])
	}
	return isName(name)
}

// isOptionName leaves out longer words behind one dash, since -phunter is -p with a value.
func isOptionName(word string) bool {
	if name, long := strings.CutPrefix(word, "--"); long {
		return isName(name)
	}
	return isCommon(word) || len(word) <= 4 && leading(word[1:], isLetter) == word[1:]
}

func isVariable(name string) bool {
	return name != "" && isCommon(name) || name == strings.ToUpper(name) && isName(strings.ToLower(name))
}

func leading(text string, is func(rune) bool) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, is))]
}

func isLower(r rune) bool        { return 'a' <= r && r <= 'z' }
func isLetter(r rune) bool       { return isLower(r) || 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool        { return '0' <= r && r <= '9' }
func isAlphanumeric(r rune) bool { return isLetter(r) || isDigit(r) }
