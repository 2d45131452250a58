package classifier

// jsTestValued are the options with a value in bun test, jest, vitest, mocha and
// playwright. A package script may run any of them.
const jsTestValued names = "-t -c -g -r -j --test-name-pattern --testNamePattern --testPathPattern --testPathPatterns " +
	"--testPathIgnorePatterns --path-ignore-patterns --grep --grep-invert --config --reporter --reporters --reporter-outfile " +
	"--outputFile --output --timeout --testTimeout --test-timeout --preload --require --import --rerun-each --retry --retries " +
	"--seed --shard --project --projects --selectProjects --root --rootDir --roots --dir --cwd --env --env-file --environment " +
	"--maxWorkers --max-workers --workers --max-concurrency --pool --mode --exclude --ignore --coverage-dir --coverage-reporter " +
	"--coverageDirectory --coverageReporters --coverage.reporter --coverage.include --coverage.reportsDirectory " +
	"--collectCoverageFrom --changedSince --setupFiles --setupFilesAfterEnv --tsconfig-override --filter --workspace"

// jsTestFilters pick tests by name in those runners.
const jsTestFilters names = "-t -g --test-name-pattern --testNamePattern --testPathPattern --testPathPatterns --grep --fgrep"

const goValued names = "-C -o -p -run -skip -bench -benchtime -count -cpu -parallel -timeout -tags -ldflags -gcflags -mod -modfile " +
	"-coverprofile -coverpkg -covermode -cpuprofile -memprofile -blockprofile -mutexprofile -trace -outputdir -exec -fuzz " +
	"-fuzztime -shuffle -vet -overlay -toolexec"

const (
	tscLight      names = "-v -? --init --showConfig --all --clean"
	cargoValued   names = "-C -Z --config --color --manifest-path -F -j --features --target --target-dir --profile --exclude"
	cargoFilters  names = "-p -E --package --test"
	heavyTargets  names = "build build:* *:build test test:* *:test typecheck *:typecheck type-check check-types lint *:lint e2e *:e2e"
	serverTargets names = "dev *:dev serve *:serve start watch storybook"
)

// commonRules belong to no language, and hold whenever any toolchain is on.
const commonRules names = "tasks containers system"

const (
	ruleNodeScript  = "node/script"
	ruleNodeInstall = "node/install"
	ruleTask        = "tasks/run"

	dockerValued names = "-f -p -H -c --file --project-name --host --context --profile --env-file --project-directory"
)

// checks lists the heavy tools. Of the rows for one program, the first that is
// about the command counts. Package scripts are in packageScripts.
var checks = []check{
	// In build mode -v is --verbose.
	{rule: "node/tsc", rewrite: always, programs: "tsc tsc.js _tsc.js", verbs: "-b --build", anywhere: true, light: "-? --clean", watch: "-w"},
	{rule: "node/tsc", rewrite: always, programs: "tsc tsc.js _tsc.js", valued: "-p --project", light: tscLight, watch: "-w"},
	{rule: "node/next-build", rewrite: always, programs: "next", verbs: "build"},
	{rule: "node/test", programs: "node nodejs tsx", verbs: "--test", anywhere: true, valued: "-r --require --import --loader --test-*", scoped: true, filters: "--test-name-pattern"},
	{rule: "node/test", programs: "deno", verbs: "test bench check compile", valued: "-c --config --filter", scoped: true, filters: "--filter"},
	{rule: ruleNodeInstall, programs: "deno", verbs: "install"},
	{rule: ruleNodeScript, programs: "deno", tasks: true, neutral: "task"},

	{rule: "js-tools/tsc", rewrite: always, programs: "vue-tsc tsgo svelte-check", valued: "-p --project", light: tscLight, watch: "-w"},
	{
		rule: "js-tools/jest", rewrite: ifWhole, programs: "jest jest.js", valued: jsTestValued + " -w", filters: jsTestFilters, scoped: true,
		light: "-v --init --listTests --showConfig --clearCache",
	},
	{
		rule: "js-tools/vitest", rewrite: ifWhole, programs: "vitest vitest.mjs", valued: jsTestValued, filters: jsTestFilters, scoped: true,
		verbs: "run bench typecheck", bare: true, light: "-v", watch: "-w --ui watch dev", otherVerbs: "list init related",
	},
	{rule: "js-tools/mocha", rewrite: ifWhole, programs: "mocha mocha.js ava", valued: jsTestValued + " -R -f --fgrep", filters: jsTestFilters, light: "-V", watch: "-w", scoped: true},
	{rule: "js-tools/playwright", rewrite: ifWhole, programs: "playwright", verbs: "test", valued: jsTestValued, light: "--list", watch: "--ui --debug", scoped: true, browser: true},
	{rule: "js-tools/cypress", rewrite: always, programs: "cypress", verbs: "run"},
	{rule: "js-tools/eslint", rewrite: ifWhole, programs: "eslint eslint.js", valued: "-c -f -o --config --format --ext --max-warnings", light: "-v --init --print-config", scoped: true},
	{
		rule: "js-tools/turbo", rewrite: always, programs: "turbo lerna", verbs: heavyTargets + " *#build *#test", anywhere: true,
		valued: "-F --filter --scope --cwd", light: "--dry --dry-run --graph prune gen generate", watch: serverTargets,
	},
	{
		rule: "js-tools/nx", rewrite: always, programs: "nx", verbs: heavyTargets + " run-many affected affected:*", anywhere: true,
		valued: "-p -c --projects --configuration --exclude --base --head", light: "--graph show graph generate g add",
		watch: serverTargets + " --target*=serve --target*=dev",
	},
	{rule: "js-tools/vite-build", rewrite: always, programs: "vite vite.js", verbs: "build", valued: "-c -m --config --mode", watch: "-w"},
	{rule: "js-tools/build", rewrite: always, programs: "remix react-router gatsby storybook rsbuild parcel nest", verbs: "build", watch: "-w"},
	{rule: "js-tools/build", rewrite: always, programs: "nuxt nuxi astro", verbs: "build generate check typecheck"},
	{rule: "js-tools/angular", rewrite: always, programs: "ng react-scripts", verbs: "build test", watch: "-w"},
	{
		rule: "js-tools/bundle", rewrite: always, programs: "webpack webpack-cli rspack rollup tsup", verbs: "build bundle *.js *.mjs *.ts", bare: true,
		valued: "-c -o --config --mode --env --entry --format", light: "-v", watch: "-w -cw -wc serve watch",
	},
	{rule: "js-tools/turbo", programs: "turbo lerna", tasks: true, anywhere: true, valued: "-F --filter --scope --cwd", light: "--dry --dry-run --graph prune gen generate"},
	{rule: "js-tools/lint", programs: "next", verbs: "lint"},
	{rule: "js-tools/lint", programs: "knip"},
	{rule: "js-tools/playwright", programs: "playwright", verbs: "install", light: "--dry-run --list"},
	{rule: "js-tools/build", programs: "docusaurus vitepress electron-vite tauri wasm-pack expo svelte-kit plasmo wxt", verbs: "build export", watch: "-w"},
	{rule: "js-tools/build", programs: "electron-builder tsdown unbuild", watch: "-w"},

	{
		rule: "go/test", rewrite: ifWhole, programs: "go", verbs: "test", valued: goValued, light: "-n -list --list",
		scoped: true, whole: "*... *./...* all std", filters: "-run --run", slow: "-bench -fuzz",
	},
	{rule: "go/build", rewrite: always, programs: "go", verbs: "build install", valued: goValued, light: "-n"},
	{rule: "go/vet", rewrite: always, programs: "go", verbs: "vet", valued: goValued, light: "-n"},
	{rule: "go/test", rewrite: ifWhole, programs: "gotestsum", valued: "-f --format --junitfile --jsonfile " + goValued, light: "tool", scoped: true, whole: "*...", filters: "-run"},
	{rule: "go/lint", rewrite: always, programs: "golangci-lint", verbs: "run"},
	{rule: "go/lint", rewrite: always, programs: "staticcheck govulncheck"},
	{rule: "go/install", programs: "go", verbs: "download tidy vendor get", neutral: "mod", valued: goValued},
	{rule: "go/build", programs: "go", verbs: "generate", valued: goValued, light: "-n"},
	{rule: "go/build", programs: "goreleaser", verbs: "build release"},

	{rule: "rust/test", rewrite: always, programs: "cargo cross", verbs: "test t", valued: cargoValued + " " + cargoFilters, light: "-V", scoped: true, filters: cargoFilters},
	{rule: "rust/test", rewrite: always, programs: "cargo cross", verbs: "nextest", neutral: "run r", valued: cargoValued + " " + cargoFilters, light: "-V", scoped: true, filters: cargoFilters},
	{rule: "rust/test", rewrite: always, programs: "cargo cross", verbs: "bench llvm-cov tarpaulin miri", valued: cargoValued, light: "-V"},
	{rule: "rust/build", rewrite: always, programs: "cargo cross", verbs: "build b install doc d rustc", valued: cargoValued, light: "-V --list"},
	{rule: "rust/check", rewrite: always, programs: "cargo cross", verbs: "check c clippy fix", valued: cargoValued, light: "-V --explain"},
	{rule: "rust/install", programs: "cargo", verbs: "fetch vendor", valued: cargoValued},
	{rule: "rust/install", programs: "rustup", verbs: "install update", neutral: "toolchain"},
	{rule: "rust/build", programs: "cargo", tasks: true, neutral: "make xtask tauri insta hack", valued: cargoValued, light: "-V --list --explain"},
	{rule: "rust/build", programs: "maturin", verbs: "build develop"},

	{
		rule: "python/pytest", rewrite: ifWhole, programs: "pytest py.test pytest-3", light: "-V --fixtures --markers --collect-only --collectonly --co",
		watch: "-f --looponfail", scoped: true, filters: "-k --lf --last-failed",
		valued: "-k -m -n -p -c -o -W -r --maxfail --tb --cov --cov-report --cov-config --ignore --ignore-glob --deselect --rootdir " +
			"--junitxml --junit-xml --durations --timeout --dist --numprocesses --basetemp --log-level --log-file --config-file",
	},
	{rule: "python/unittest", rewrite: ifWhole, programs: "unittest", valued: "-k -s -p -t --start-directory --pattern", scoped: true, whole: "discover", filters: "-k"},
	{rule: "python/unittest", rewrite: ifWhole, programs: "manage.py django-admin", verbs: "test", valued: "-k -v --settings --tag --parallel", scoped: true, filters: "-k"},
	{rule: "python/typecheck", rewrite: always, programs: "mypy pyright basedpyright", light: "-V", watch: "-w"},
	{rule: "python/tox", rewrite: always, programs: "tox nox", light: "-l -a --list --listenvs list config"},
	{rule: "python/install", programs: "pip pip3 pip3.* pipx", verbs: "install wheel", light: "--dry-run"},
	{rule: "python/install", programs: "uv poetry pdm pipenv rye pixi hatch", verbs: "sync install add update build", neutral: "pip tool", valued: "-C --directory --project", light: "--dry-run"},
	{rule: "python/install", programs: "conda mamba micromamba", verbs: "install create update", neutral: "env", light: "--dry-run"},
	{rule: "python/install", programs: "setup.py", verbs: "build build_ext install develop bdist_wheel test", anywhere: true},
	{rule: "python/tox", programs: "hatch", verbs: "test"},
	{rule: "python/lint", programs: "pylint", valued: "-d -e -j --rcfile --disable --enable", scoped: true},
	{rule: "python/docs", programs: "sphinx-build"},

	{
		rule: "jvm/maven", rewrite: always, programs: "mvn mvnw mvnd", verbs: "compile test-compile test package integration-test verify install deploy",
		anywhere: true, valued: "-f -pl -P -s -T -rf --file --projects", light: "-v", watch: "*:run *:dev exec:java exec:exec", filters: "-Dtest -Dit.test",
	},
	{
		rule: "jvm/gradle", rewrite: always, programs: "gradle gradlew", anywhere: true, valued: "-p -x --project-dir --exclude-task --tests --configuration",
		verbs: "build *:build test* *:test* *Test check *:check assemble* *:assemble* compile* *:compile* jar *Jar lint*",
		light: "-v -m --dry-run --status --stop help", watch: "-t --continuous run *:run *Run *Dev", filters: "--tests",
	},
	{rule: "jvm/sbt", rewrite: always, programs: "sbt mill", verbs: "compile test package assembly */compile */test *.compile *.test", anywhere: true, watch: "~* run -w"},
	{rule: "jvm/maven", programs: "org.codehaus.plexus.classworlds.launcher.Launcher", verbs: "compile test package verify install", anywhere: true, watch: "*:run *:dev exec:*"},
	{rule: "jvm/gradle", programs: "gradle gradlew org.gradle.*Main gradle-wrapper.jar", tasks: true, verbs: "*Test assemble* compile* install* detekt* ktlint*", anywhere: true,
		valued: "-p -x --project-dir --exclude-task --tests --configuration", light: "-v -m --dry-run --status --stop help", watch: "-t --continuous run *:run *Run *Dev", filters: "--tests"},

	{
		rule: "make/make", rewrite: always, programs: "make gmake", anywhere: true, bare: true, valued: "-C -f -I -o -W --directory --file --makefile",
		verbs: "all build* *-build test* *-test *-tests check* *check ci lint* verify e2e bench* release dist install compile coverage",
		light: "-v -n -q -p --dry-run --just-print --question", watch: serverTargets + " run *-watch watch-*",
	},
	{rule: "make/ninja", rewrite: always, programs: "ninja", valued: "-C -f -j -k -l", light: "-n -t clean"},
	{rule: "make/cmake", rewrite: always, programs: "cmake", verbs: "--build --workflow", anywhere: true, light: "clean help"},
	{rule: "make/ctest", rewrite: always, programs: "ctest", valued: "-R --tests-regex", filters: "-R --tests-regex", light: "-N --show-only"},
	{rule: "make/meson", rewrite: always, programs: "meson", verbs: "compile test", light: "--list"},
	{rule: "make/bazel", rewrite: always, programs: "bazel bazelisk buck2", verbs: "build test coverage"},
	{rule: "make/make", programs: "make gmake", tasks: true, anywhere: true, valued: "-C -f -I -o -W --directory --file --makefile", light: "-v -n -q -p --dry-run --just-print --question"},

	{rule: "dotnet/build", programs: "dotnet", verbs: "build publish pack msbuild format", watch: "watch"},
	{rule: "dotnet/build", programs: "msbuild"},
	{rule: "dotnet/test", programs: "dotnet", verbs: "test vstest", valued: "--filter", filters: "--filter", light: "-t --list-tests"},
	{rule: "dotnet/install", programs: "dotnet", verbs: "restore"},

	{rule: "ruby/test", programs: "rspec parallel_rspec parallel_test", valued: "-e -t -f -o -r -I -n --example --tag --format --out --require --seed", light: "-v --dry-run --init", scoped: true, filters: "-e --example"},
	{rule: "ruby/test", programs: "rails", verbs: "test:system assets:precompile"},
	{rule: "ruby/test", programs: "rails", verbs: "test t test:* spec", valued: "-n -e --name", scoped: true, filters: "-n --name"},
	{rule: "ruby/test", programs: "cucumber", light: "-d --dry-run"},
	{rule: "ruby/lint", programs: "rubocop standardrb brakeman", valued: "-c -f --config --format --only --except", light: "-v -V", scoped: true},
	{rule: "ruby/install", programs: "bundle bundler", verbs: "install update add", bare: true, light: "-v"},
	{rule: "ruby/install", programs: "gem pod", verbs: "install update"},

	{rule: "php/test", programs: "phpunit pest paratest behat", valued: "-c --configuration --filter --testsuite --group", light: "--list-*", scoped: true, filters: "--filter"},
	{rule: "php/test", programs: "artisan", verbs: "test", valued: "--filter --testsuite --group", light: "--list-*", scoped: true, filters: "--filter"},
	{rule: "php/test", programs: "artisan", verbs: "dusk"},
	{rule: "php/analyse", programs: "phpstan phpstan.phar psalm rector", light: "-V list clear-result-cache --init"},
	{rule: "php/install", programs: "composer composer.phar", verbs: "install i update require create-project", valued: "-d --working-dir", light: "--dry-run"},
	{rule: "php/script", programs: "composer composer.phar", tasks: true, neutral: "run run-script", valued: "-d --working-dir", light: "--dry-run validate check-platform-reqs"},

	{rule: "elixir/test", programs: "mix", verbs: "test coveralls*", valued: "--only --exclude --include --seed --max-failures", scoped: true},
	{rule: "elixir/build", programs: "mix rebar3", verbs: "compile release dialyzer credo deps.compile assets.deploy precommit check ci eunit ct"},
	{rule: "elixir/install", programs: "mix", verbs: "deps.get deps.update setup"},

	{rule: "swift/build", programs: "swift", verbs: "build test", valued: "--filter", filters: "--filter", light: "--show-bin-path -l --list-tests"},
	{rule: "swift/build", programs: "xcodebuild", light: "-list -show* -usage -license -checkFirstLaunchStatus"},
	{rule: "swift/install", programs: "swift", verbs: "resolve update", neutral: "package"},

	{rule: "zig/build", programs: "zig", verbs: "build build-exe build-lib test", light: "-l --list-steps"},

	{rule: ruleTask, programs: "just", tasks: true, anywhere: true, valued: "-f -d --justfile --working-directory", light: "-l -n -s --list --dry-run --show --summary --dump"},
	{rule: ruleTask, programs: "task go-task", tasks: true, anywhere: true, valued: "-d -t --dir --taskfile", light: "-l -a -n --list --list-all --dry --summary", watch: "-w"},
	{rule: ruleTask, programs: "mise", tasks: true, neutral: "run r", valued: "-C -E -j --cd --env --jobs", light: "-n --dry-run"},
	{rule: ruleTask, programs: "rake", tasks: true, anywhere: true, bare: true, valued: "-f -C", light: "-T -D -P -n --tasks --dry-run"},
	{rule: ruleTask, programs: "poe invoke inv mage moon earthly xc lake anchor", tasks: true, neutral: "run", light: "-l --list"},
	{rule: ruleTask, programs: "npm-run-all run-s run-p", tasks: true, anywhere: true},
	{rule: "tasks/test-script", programs: "run*tests run*tests.sh run*tests.py", light: "-l --list", scoped: true, filesOnly: true},
	{rule: "tasks/build-script", programs: "build.sh build-*.sh build_*.sh", light: "clean help"},
	{rule: "tasks/git-hooks", programs: "pre-commit pre_commit prek lefthook", verbs: "run"},
	{rule: "tasks/git-hooks", programs: "lint-staged lint-staged.js"},

	{rule: "containers/build", programs: "docker podman nerdctl buildah docker-compose podman-compose", verbs: "build bake bud", neutral: "compose buildx image builder", valued: dockerValued, light: "--print --check"},
	{rule: "containers/build", programs: "docker podman docker-compose podman-compose", verbs: "--build", anywhere: true, valued: dockerValued},
	{rule: "containers/build", programs: "nix devcontainer ko pack skaffold", verbs: "build check", neutral: "flake", light: "--dry-run"},
	{rule: "containers/build", programs: "nix-build"},

	{rule: "system/install", programs: "apt apt-get dnf yum brew", verbs: "install upgrade build-dep", valued: "-o -t", light: "-s --dry-run --simulate"},
}

// servers never end, so a shell that starts one is not queued, whatever toolchains are on.
var servers = []server{
	{programs: "nodemon tsc-watch ts-node-dev webpack-dev-server http-server live-server serve browser-sync chokidar onchange"},
	{programs: "uvicorn gunicorn hypercorn http.server ptw air reflex bacon cargo-watch"},
	{programs: "vite vite.js", verbs: "dev serve preview", bare: true},
	{programs: "next", verbs: "dev start", bare: true},
	{programs: "nuxt nuxi astro remix react-router gatsby storybook rsbuild parcel nest ng react-scripts expo wrangler vercel netlify", verbs: "dev develop serve start preview watch"},
	{programs: "cargo trunk hugo jekyll mkdocs rails", verbs: "watch serve server"},
	{programs: "artisan mix dotnet", verbs: "serve phx.server watch"},
	{programs: "flask fastapi streamlit", verbs: "run dev"},
	{programs: "manage.py django-admin", verbs: "runserver"},
}
