//go:build unix

package runner

import (
	"strings"
	"testing"
)

func TestSharedServersAreToldFromTheirClientsAndFromMentions(t *testing.T) {
	for line, want := range map[string]bool{
		"/usr/bin/java -Xmx512m -cp /g/lib/gradle-launcher.jar org.gradle.launcher.daemon.bootstrap.GradleDaemon 8.5": true,
		"bazel(repo) --add-opens=x -jar /home/u/.cache/bazel/install/1/A-server.jar --max_idle_secs=10800":            true,
		"node /p/node_modules/nx/src/daemon/server/start.js":                                                          true,
		"/p/node_modules/turbo-linux-64/bin/turbo --skip-infer daemon":                                                true,
		"gpg-agent --homedir /home/u/.gnupg --daemon":                                                                 true,
		"ssh: /home/u/.ssh/control-host [mux]":                                                                        true,
		"/usr/lib/git-core/git fsmonitor--daemon run --detach":                                                        true,
		"/usr/lib/git-core/git credential-cache--daemon /home/u/.cache/git/credential/socket":                         true,
		"/home/u/.cargo/bin/sccache":                                                                                  true,
		"python3 /venv/bin/dmypy start":                                                                               true,
		"node ./my-server.js --shared":                                                                                true,
		"/usr/share/dotnet/dotnet exec /usr/share/dotnet/sdk/8.0.100/Roslyn/bincore/VBCSCompiler.dll -pipename:x":     true,
		"/usr/share/dotnet/sdk/10.0.100/Roslyn/bincore/VBCSCompiler -pipename:x":                                      true,
		"dotnet /usr/share/dotnet/sdk/8.0.100/MSBuild.dll /nologo /nodemode:1 /nodeReuse:true /low:false":             true,
		"dotnet /usr/share/dotnet/sdk/8.0.100/MSBuild.dll /nologo /nodemode:1 /nodeReuse:false":                       false,
		"/home/u/.local/share/claude/versions/2.1.358 daemon run --origin transient":                                  true,
		"/p/node_modules/@anthropic-ai/claude-code/bin/claude.exe daemon run":                                         true,
		"claude daemon status":                            false,
		"eslint_d - shop":                                 true,
		"node /p/node_modules/.bin/eslint_d src":          false,
		"prettierd":                                       true,
		"node /usr/bin/prettierd a.js":                    false,
		"pantsd [/home/u/shop]":                           true,
		"sccache rustc --crate-name x":                    false,
		"java org.gradle.wrapper.GradleWrapperMain build": false,
		"turbo run build":                                 false,
		"ssh host git-upload-pack":                        false,
		"sh -c gpg-agent --daemon; sleep 900":             false,
		"tail -f logs/gpg-agent":                          false,
		"go build ./cmd/tollrund":                         false,
		"node jest --watch src/daemon tests/turbo":        false,
		"node ./my-server.js":                             false,
		"":                                                false,
	} {
		if _, got := serverOf(strings.Fields(line), []string{"my-server.js --shared"}); got != want {
			t.Errorf("%q: got %v", line, got)
		}
	}
}
