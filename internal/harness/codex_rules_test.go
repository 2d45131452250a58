package harness

import (
	"strings"
	"testing"
)

func TestCodexBinding(t *testing.T) {
	for _, test := range []struct {
		rules, command string
		want           bool
	}{
		{`prefix_rule(pattern=["npm", "test"], decision="forbidden")`, "npm test --silent", true},
		{`prefix_rule(pattern=["npm", "publish"], decision="forbidden")`, "npm test && npm publish", false},
		{`prefix_rule(pattern=["npm", "publish"], decision="forbidden")`, "bash -lc 'npm test && npm publish'", true},
		{`prefix_rule(["npm", ["ci", 'test']], "prompt")`, "/usr/bin/npm test", true},
		{`prefix_rule(pattern=["npm", "t\x65st"], decision="prompt")`, "env CI=1 npm test", true},
		{`prefix_rule(pattern=["npm", "test", "--ci"], decision="prompt")`, "npm test", false},
		{`prefix_rule(pattern=["go", "test"])`, "go test ./...", true},
		{`prefix_rule(pattern=["go", "test"])`, "go test ./... > log", false},
		{`prefix_rule(pattern=["n" + "pm"] + [("te" + r"st")], decision="for" + "bidden")`, "npm test", true},
		{`prefix_rule(pattern=["n" + "pm"] + ["publish"], decision="forbidden")`, "npm test", false},
		{`prefix_rule(pattern=["test"], decision="allow")`, "npm test", false},
		{"# prefix_rule(pattern=[\"npm\"])\n", "npm test", false},
		{"\ufeff\"\"\"Team \"rules\".\"\"\"\r\nTOOLS = ['npm', 'yarn']\r\nhost_executable(name = 'npm', paths = ['/usr/bin/npm'])\r\n" +
			"prefix_rule(\r\n  # why\r\n  pattern = [TOOLS,],\r\n  decision = 'prompt',\r\n  justification = 'it\\'s # slow',\r\n  match = [['npm'], 'yarn x'],\r\n)\r\n",
			"yarn test", true},
	} {
		rules, err := readCodexRules(newPlaces(t, map[string]string{"home/.codex/rules/default.rules": test.rules}))
		if err != nil {
			t.Fatal(err)
		}
		if got := bound(t, test.command, rules.Binding); got != test.want {
			t.Errorf("%s on %q: bound = %v, want %v", test.rules, test.command, got, test.want)
		}
	}
}

func TestCodexReadsEveryLayer(t *testing.T) {
	rule := `prefix_rule(pattern=["npm"], decision="forbidden")`
	for file, text := range map[string]string{
		"system/rules/a.rules":         rule,
		"project/.codex/rules/a.rules": rule,
		"system/requirements.toml":     "[rules]\nprefix_rules = [{pattern = [{token = 'npm'}, {any_of = ['ci', 'test']}], decision = 'prompt'}]",
	} {
		rules, err := readCodexRules(newPlaces(t, map[string]string{file: text}))
		if err != nil || !bound(t, "npm test", rules.Binding) || bound(t, "tsc", rules.Binding) {
			t.Errorf("the rule in %s was misread (error: %v)", file, err)
		}
	}
}

func TestCodexRefusesWhatItWouldHaveToRun(t *testing.T) {
	for _, text := range []string{
		"for tool in ['npm']:\n  prefix_rule(pattern=[tool], decision='forbidden')",
		`prefix_rule(pattern=["npm" + ["test"]])`,
		"A = '0123456789'" + strings.Repeat("; A = A + A", 40),
		`prefix_rule(pattern=[f"{tool}"])`,
		`prefix_rule(pattern=["npm"]) if True else None`,
		`prefix_rule(pattern=["npm`,
		`prefix_rule(decision="forbidden")`,
		"x = " + strings.Repeat("[", 100_000),
	} {
		_, err := readCodexRules(newPlaces(t, map[string]string{"home/.codex/rules/a.rules": "# first\n" + text}))
		if err == nil || !strings.Contains(err.Error(), "a.rules:2: ") {
			t.Errorf("%.60s: error = %v, want one that names the line", text, err)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add("A = ['a', \"b\\n\"]\nprefix_rule(pattern=['git', A], decision='prompt') # why\n'''doc'''")
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := parseRules("f", text)
		if err == nil && len(rules) > strings.Count(text, "prefix_rule") {
			t.Errorf("%d rules from %q", len(rules), text)
		}
	})
}

func TestCodexRuleHiddenByAQuotedLabel(t *testing.T) {
	rules, err := readCodexRules(newPlaces(t, map[string]string{"home/.codex/rules/a.rules": `prefix_rule(["npm", "publish"], "forbidden")`}))
	if err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]bool{
		`npm test -- -t 'a b' && npm publish`: true,
		`npm test -- -t "a b" && npm publish`: false,
		`npm test -- -t 'a b' && npm pack`:    false,
	} {
		if _, got := rules.Hidden(command, rewrite(command, nil).Command); got != want {
			t.Errorf("%s: hidden = %v", command, got)
		}
	}
}
