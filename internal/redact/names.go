package redact

import (
	"path"
	"slices"
	"strings"
)

var (
	// secretParts, anywhere in an upper-case variable's name, make it a secret.
	secretParts = []string{"TOKEN", "SECRET", "PASSW", "CREDENTIAL", "_KEY", "GIT_CONFIG_VALUE_", "GIT_CONFIG_PARAMETERS"}
	// secretEndings make a secret of any name, as in --authToken or PGPASSWORD.
	secretEndings = []string{"token", "secret", "password", "passwd", "passphrase", "credential", "credentials",
		"apikey", "accesskey", "secretkey", "privatekey", "authorization", "cookie"}
	// secretWords do so only as the last word of a name: --api-key, but not --monkey.
	secretWords = []string{"key", "pass", "pwd", "auth", "bearer", "jwt", "otp", "pat", "dsn"}

	// configOptions take a git setting, as the next word or attached.
	configOptions = []string{"--config=", "--config", "-c"}
	// loginOptions take USER:PASSWORD.
	loginOptions = []string{"-u", "--user", "--proxy-user"}
	// passwordOptions are the short options that take a password after a certain program or subcommand.
	passwordOptions = map[string]string{
		"mysql": "-p", "mysqldump": "-p", "mysqladmin": "-p", "mariadb": "-p", "mongosh": "-p", "sshpass": "-p", "login": "-p", "redis-cli": "-a",
	}
)

// isSecretName judges the name of a variable, option, header or field.
func isSecretName(name string) bool {
	if name == strings.ToUpper(name) && slices.ContainsFunc(secretParts, func(part string) bool { return strings.Contains(name, part) }) {
		return true
	}
	name = strings.ToLower(name)
	return slices.Contains(secretWords, name[strings.LastIndexAny(name, "-_.")+1:]) ||
		slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// A context is what the earlier words of a command say about the next one.
type context struct {
	previous       string
	passwordOption string
	setsSecret     bool // as after `npm config set _authToken`
}

func (c *context) advance(word string) {
	c.previous, c.setsSecret = word, c.previous == "set" && isSecretName(word)
	if option, ok := passwordOptions[path.Base(word)]; ok {
		c.passwordOption = option
	}
}

// secretStart returns the offset in word from which a secret runs to the word's end, or -1.
func (c context) secretStart(word string) int {
	isOption := strings.HasPrefix(word, "-")
	switch {
	case word == "":
		return -1
	case !isOption && c.expectsSecret():
		return 0
	case takesLogin(c.previous) && isLogin(word):
		return 0
	case strings.HasPrefix(word, "-u") && !strings.Contains(word, "=") && isLogin(word[2:]):
		return 2
	case c.passwordOption != "" && len(word) > 2 && strings.HasPrefix(word, c.passwordOption):
		return 2
	case slices.Contains(configOptions, c.previous) && settingKey(word) != "":
		return len(settingKey(word))
	}
	for _, option := range configOptions {
		if setting, ok := strings.CutPrefix(word, option); ok && settingKey(setting) != "" {
			return len(option) + len(settingKey(setting))
		}
	}
	for _, option := range loginOptions {
		if login, ok := strings.CutPrefix(word, option+"="); ok && isLogin(login) {
			return len(option) + 1
		}
	}
	return assignedSecret(word)
}

func (c context) expectsSecret() bool {
	option := strings.HasPrefix(c.previous, "-") && !strings.HasPrefix(c.previous, "--no-") && !strings.Contains(c.previous, "=")
	return option && (c.previous == c.passwordOption || isSecretName(c.previous)) || c.previous == "Bearer" || c.setsSecret
}

// assignedSecret finds the value in NAME=VALUE, also within another, as in --env=API_KEY=VALUE.
func assignedSecret(word string) int {
	for at := 0; ; {
		name, _, assigns := strings.Cut(word[at:], "=")
		if !assigns || strings.ContainsAny(name, " \t\n") || strings.Contains(name, "://") {
			return -1
		}
		at += len(name) + 1
		if isSecretName(name) {
			return at
		}
	}
}

// takesLogin knows -u at the end of other short options too, as in `curl -su`.
func takesLogin(option string) bool {
	short := strings.HasPrefix(option, "-") && !strings.HasPrefix(option, "--")
	return short && strings.HasSuffix(option, "u") || slices.Contains(loginOptions, option)
}

// isLogin tells USER:PASSWORD from a container's UID:GID and from a URL.
func isLogin(word string) bool {
	_, password, ok := strings.Cut(word, ":")
	return ok && strings.Trim(word, "0123456789:") != "" && !strings.HasPrefix(password, "//")
}

// settingKey returns the "section.key=" at the start of text. The dot tells a
// setting from the text of `sh -c 'A=1 make'`.
func settingKey(text string) string {
	end := indexAnyOrEnd(text, "= \t\n")
	if end == len(text) || text[end] != '=' || !strings.Contains(text[:end], ".") {
		return ""
	}
	return text[:end+1]
}
