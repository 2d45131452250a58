package classifier

// These tables widen what is heavy for [Request.Wait]. The rewrite does not read
// them: there a wrong guess costs the user a permission prompt.

// commonRules belong to no language, and hold whenever any toolchain is on.
const commonRules names = "tasks containers system"

const (
	ruleNodeScript  = "node/script"
	ruleNodeInstall = "node/install"
	ruleTask        = "tasks/run"

	dockerValued names = "-f -p -H -c --file --project-name --host --context --profile --env-file --project-directory"
)

var waitChecks = []check{
	{rule: ruleTask, programs: "just", tasks: true, anywhere: true, valued: "-f -d --justfile --working-directory", light: "-l -n -s --list --dry-run --show --summary --dump"},
	{rule: ruleTask, programs: "task go-task", tasks: true, anywhere: true, valued: "-d -t --dir --taskfile", light: "-l -a -n --list --list-all --dry --summary", watch: "-w"},
	{rule: ruleTask, programs: "mise", tasks: true, neutral: "run r", valued: "-C -E -j --cd --env --jobs", light: "-n --dry-run"},
	{rule: ruleTask, programs: "rake", tasks: true, anywhere: true, bare: true, valued: "-f -C", light: "-T -D -P -n --tasks --dry-run"},
	{rule: ruleTask, programs: "poe invoke inv mage moon earthly xc lake anchor", tasks: true, neutral: "run", light: "-l --list"},
	{rule: ruleTask, programs: "npm-run-all run-s run-p", tasks: true, anywhere: true},
	{rule: "tasks/test-script", programs: "run*tests run*tests.sh run*tests.py", light: "-l --list", scoped: true},
	{rule: "tasks/build-script", programs: "build.sh build-*.sh build_*.sh", light: "clean help"},
	{rule: "tasks/git-hooks", programs: "pre-commit pre_commit prek lefthook", verbs: "run"},
	{rule: "tasks/git-hooks", programs: "lint-staged lint-staged.js"},

	{rule: "containers/build", programs: "docker podman nerdctl buildah docker-compose podman-compose", verbs: "build bake bud", neutral: "compose buildx image builder", valued: dockerValued, light: "--print --check"},
	{rule: "containers/build", programs: "docker podman docker-compose podman-compose", verbs: "--build", anywhere: true, valued: dockerValued},
	{rule: "containers/build", programs: "nix devcontainer ko pack skaffold", verbs: "build check", neutral: "flake", light: "--dry-run"},
	{rule: "containers/build", programs: "nix-build"},
	{rule: "system/install", programs: "apt apt-get dnf yum brew", verbs: "install upgrade build-dep", valued: "-o -t", light: "-s --dry-run --simulate"},

	{rule: "node/test", programs: "node nodejs tsx", verbs: "--test", anywhere: true, valued: "-r --require --import --loader --test-*", scoped: true},
	{rule: "node/test", programs: "deno", verbs: "test bench check compile", valued: "-c --config --filter", scoped: true},
	{rule: ruleNodeInstall, programs: "deno", verbs: "install"},
	{rule: ruleNodeScript, programs: "deno", tasks: true, neutral: "task"},
	{rule: "js-tools/turbo", programs: "turbo lerna", tasks: true, anywhere: true, valued: "-F --filter --scope --cwd", light: "--dry --dry-run --graph prune gen generate"},
	{rule: "js-tools/lint", programs: "next", verbs: "lint"},
	{rule: "js-tools/lint", programs: "knip"},
	{rule: "js-tools/playwright", programs: "playwright", verbs: "install", light: "--dry-run --list"},
	{rule: "js-tools/build", programs: "docusaurus vitepress electron-vite tauri wasm-pack expo svelte-kit plasmo wxt", verbs: "build export", watch: "-w"},
	{rule: "js-tools/build", programs: "electron-builder tsdown unbuild", watch: "-w"},

	{rule: "go/install", programs: "go", verbs: "download tidy vendor get", neutral: "mod", valued: goValued},
	{rule: "go/build", programs: "go", verbs: "generate", valued: goValued, light: "-n"},
	{rule: "go/build", programs: "goreleaser", verbs: "build release"},

	{rule: "rust/install", programs: "cargo", verbs: "fetch vendor", valued: cargoValued},
	{rule: "rust/install", programs: "rustup", verbs: "install update", neutral: "toolchain"},
	{rule: "rust/build", programs: "cargo", tasks: true, neutral: "make xtask tauri insta hack", valued: cargoValued, light: "-V --list --explain"},
	{rule: "rust/build", programs: "maturin", verbs: "build develop"},

	{rule: "python/install", programs: "pip pip3 pip3.* pipx", verbs: "install wheel", light: "--dry-run"},
	{rule: "python/install", programs: "uv poetry pdm pipenv rye pixi hatch", verbs: "sync install add update build", neutral: "pip tool", valued: "-C --directory --project", light: "--dry-run"},
	{rule: "python/install", programs: "conda mamba micromamba", verbs: "install create update", neutral: "env", light: "--dry-run"},
	{rule: "python/install", programs: "setup.py", verbs: "build build_ext install develop bdist_wheel test", anywhere: true},
	{rule: "python/tox", programs: "hatch", verbs: "test"},
	{rule: "python/lint", programs: "pylint", valued: "-d -e -j --rcfile --disable --enable", scoped: true},
	{rule: "python/docs", programs: "sphinx-build"},

	{rule: "jvm/maven", programs: "org.codehaus.plexus.classworlds.launcher.Launcher", verbs: "compile test package verify install", anywhere: true, watch: "*:run *:dev exec:*"},
	{rule: "jvm/gradle", programs: "gradle gradlew org.gradle.*Main gradle-wrapper.jar", tasks: true, verbs: "*Test assemble* compile* install* detekt* ktlint*", anywhere: true,
		valued: "-p -x --project-dir --exclude-task --tests --configuration", light: "-v -m --dry-run --status --stop help", watch: "-t --continuous run *:run *Run *Dev"},

	{rule: "make/make", programs: "make gmake", tasks: true, anywhere: true, valued: "-C -f -I -o -W --directory --file --makefile", light: "-v -n -q -p --dry-run --just-print --question"},

	{rule: "dotnet/build", programs: "dotnet", verbs: "build publish pack msbuild format", watch: "watch"},
	{rule: "dotnet/build", programs: "msbuild"},
	{rule: "dotnet/test", programs: "dotnet", verbs: "test vstest", light: "-t --list-tests"},
	{rule: "dotnet/install", programs: "dotnet", verbs: "restore"},

	{rule: "ruby/test", programs: "rspec parallel_rspec parallel_test", valued: "-e -t -f -o -r -I -n --example --tag --format --out --require --seed", light: "-v --dry-run --init", scoped: true},
	{rule: "ruby/test", programs: "rails", verbs: "test t test:* spec", valued: "-n -e --name", scoped: true},
	{rule: "ruby/test", programs: "rails", verbs: "test:system assets:precompile"},
	{rule: "ruby/test", programs: "cucumber", light: "-d --dry-run"},
	{rule: "ruby/lint", programs: "rubocop standardrb brakeman", valued: "-c -f --config --format --only --except", light: "-v -V", scoped: true},
	{rule: "ruby/install", programs: "bundle bundler", verbs: "install update add", bare: true, light: "-v"},
	{rule: "ruby/install", programs: "gem pod", verbs: "install update"},

	{rule: "php/test", programs: "phpunit pest paratest behat", valued: "-c --configuration --filter --testsuite --group", light: "--list-*", scoped: true},
	{rule: "php/test", programs: "artisan", verbs: "test", valued: "--filter --testsuite --group", light: "--list-*", scoped: true},
	{rule: "php/test", programs: "artisan", verbs: "dusk"},
	{rule: "php/analyse", programs: "phpstan phpstan.phar psalm rector", light: "-V list clear-result-cache --init"},
	{rule: "php/install", programs: "composer composer.phar", verbs: "install i update require create-project", valued: "-d --working-dir", light: "--dry-run"},
	{rule: "php/script", programs: "composer composer.phar", tasks: true, neutral: "run run-script", valued: "-d --working-dir", light: "--dry-run validate check-platform-reqs"},

	{rule: "elixir/test", programs: "mix", verbs: "test coveralls*", valued: "--only --exclude --include --seed --max-failures", scoped: true},
	{rule: "elixir/build", programs: "mix rebar3", verbs: "compile release dialyzer credo deps.compile assets.deploy precommit check ci eunit ct"},
	{rule: "elixir/install", programs: "mix", verbs: "deps.get deps.update setup"},

	{rule: "swift/build", programs: "swift", verbs: "build test", light: "--show-bin-path -l --list-tests"},
	{rule: "swift/build", programs: "xcodebuild", light: "-list -show* -usage -license -checkFirstLaunchStatus"},
	{rule: "swift/install", programs: "swift", verbs: "resolve update", neutral: "package"},

	{rule: "zig/build", programs: "zig", verbs: "build build-exe build-lib test", light: "-l --list-steps"},
}
