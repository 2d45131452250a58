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

const goValued names = "-C -o -p -run -skip -bench -benchtime -count -cpu -parallel -timeout -tags -ldflags -gcflags -mod -modfile " +
	"-coverprofile -coverpkg -covermode -cpuprofile -memprofile -blockprofile -mutexprofile -trace -outputdir -exec -fuzz " +
	"-fuzztime -shuffle -vet -overlay -toolexec"

const (
	tscLight      names = "-v -? --init --showConfig --all --clean"
	cargoValued   names = "-C -Z --config --color --manifest-path"
	heavyTargets  names = "build build:* *:build test test:* *:test typecheck *:typecheck type-check check-types lint *:lint e2e *:e2e"
	serverTargets names = "dev *:dev serve *:serve start watch storybook"
)

// checks lists the heavy tools. Package scripts are in packageScripts.
var checks = []check{
	{rule: "node/tsc", programs: "tsc tsc.js _tsc.js", valued: "-p --project", light: tscLight, watch: "-w"},
	// In build mode -v is --verbose.
	{rule: "node/tsc", programs: "tsc tsc.js _tsc.js", verbs: "-b --build", anywhere: true, light: "-? --clean", watch: "-w"},
	{rule: "node/next-build", programs: "next", verbs: "build"},

	{rule: "js-tools/tsc", programs: "vue-tsc tsgo svelte-check", valued: "-p --project", light: tscLight, watch: "-w"},
	{
		rule: "js-tools/jest", programs: "jest jest.js", valued: jsTestValued + " -w", scoped: true,
		light: "-v --init --listTests --showConfig --clearCache",
	},
	{
		rule: "js-tools/vitest", programs: "vitest vitest.mjs", valued: jsTestValued, scoped: true,
		verbs: "run bench typecheck", bare: true, light: "-v", watch: "-w --ui watch dev", otherVerbs: "list init related",
	},
	{rule: "js-tools/mocha", programs: "mocha mocha.js ava", valued: jsTestValued + " -R -f", light: "-V", watch: "-w", scoped: true},
	{rule: "js-tools/playwright", programs: "playwright", verbs: "test", valued: jsTestValued, light: "--list", watch: "--ui --debug", scoped: true, browser: true},
	{rule: "js-tools/cypress", programs: "cypress", verbs: "run"},
	{rule: "js-tools/eslint", programs: "eslint eslint.js", valued: "-c -f -o --config --format --ext --max-warnings", light: "-v --init --print-config", scoped: true},
	{
		rule: "js-tools/turbo", programs: "turbo lerna", verbs: heavyTargets + " *#build *#test", anywhere: true,
		valued: "-F --filter --scope --cwd", light: "--dry --dry-run --graph prune gen generate", watch: serverTargets,
	},
	{
		rule: "js-tools/nx", programs: "nx", verbs: heavyTargets + " run-many affected affected:*", anywhere: true,
		valued: "-p -c --projects --configuration --exclude --base --head", light: "--graph show graph generate g add",
		watch: serverTargets + " --target*=serve --target*=dev",
	},
	{rule: "js-tools/vite-build", programs: "vite vite.js", verbs: "build", valued: "-c -m --config --mode", watch: "-w"},
	{rule: "js-tools/build", programs: "remix react-router gatsby storybook rsbuild parcel nest", verbs: "build", watch: "-w"},
	{rule: "js-tools/build", programs: "nuxt nuxi astro", verbs: "build generate check typecheck"},
	{rule: "js-tools/angular", programs: "ng react-scripts", verbs: "build test", watch: "-w"},
	{
		rule: "js-tools/bundle", programs: "webpack webpack-cli rspack rollup tsup", verbs: "build bundle *.js *.mjs *.ts", bare: true,
		valued: "-c -o --config --mode --env --entry --format", light: "-v", watch: "-w -cw -wc serve watch",
	},

	{rule: "go/test", programs: "go", verbs: "test", valued: goValued, light: "-n", scoped: true, whole: "*... *./...* all std", listing: "-list --list"},
	{rule: "go/build", programs: "go", verbs: "build install", valued: goValued, light: "-n"},
	{rule: "go/vet", programs: "go", verbs: "vet", valued: goValued, light: "-n"},
	{rule: "go/test", programs: "gotestsum", valued: "-f --format --junitfile --jsonfile", light: "tool", scoped: true, whole: "*..."},
	{rule: "go/lint", programs: "golangci-lint", verbs: "run"},
	{rule: "go/lint", programs: "staticcheck govulncheck"},

	// A name after cargo test filters the tests that run, and all are still compiled.
	{rule: "rust/test", programs: "cargo cross", verbs: "test t nextest bench llvm-cov tarpaulin miri", valued: cargoValued, light: "-V"},
	{rule: "rust/build", programs: "cargo cross", verbs: "build b install doc d rustc", valued: cargoValued, light: "-V --list"},
	{rule: "rust/check", programs: "cargo cross", verbs: "check c clippy fix", valued: cargoValued, light: "-V --explain"},

	{
		rule: "python/pytest", programs: "pytest py.test pytest-3", light: "-V --fixtures --markers", watch: "-f --looponfail", scoped: true,
		listing: "--collect-only --collectonly --co",
		valued: "-k -m -n -p -c -o -W -r --maxfail --tb --cov --cov-report --cov-config --ignore --ignore-glob --deselect --rootdir " +
			"--junitxml --junit-xml --durations --timeout --dist --numprocesses --basetemp --log-level --log-file --config-file",
	},
	{rule: "python/unittest", programs: "unittest", valued: "-k -s -p -t --start-directory --pattern", scoped: true, whole: "discover"},
	{rule: "python/unittest", programs: "manage.py django-admin", verbs: "test", valued: "-k -v --settings --tag --parallel", scoped: true},
	{rule: "python/typecheck", programs: "mypy pyright basedpyright", light: "-V", watch: "-w"},
	{rule: "python/tox", programs: "tox nox", light: "-l -a --list --listenvs list config"},

	{
		rule: "jvm/maven", programs: "mvn mvnw mvnd", verbs: "compile test-compile test package integration-test verify install deploy",
		anywhere: true, valued: "-f -pl -P -s -T -rf --file --projects", light: "-v", watch: "*:run *:dev exec:java exec:exec",
	},
	{
		rule: "jvm/gradle", programs: "gradle gradlew", anywhere: true, valued: "-p -x --project-dir --exclude-task --tests --configuration",
		verbs: "build *:build test* *:test* *Test check *:check assemble* *:assemble* compile* *:compile* jar *Jar lint*",
		light: "-v -m --dry-run --status --stop help", watch: "-t --continuous run *:run *Run *Dev",
	},
	{rule: "jvm/sbt", programs: "sbt mill", verbs: "compile test package assembly */compile */test *.compile *.test", anywhere: true, watch: "~* run -w"},

	{
		rule: "make/make", programs: "make gmake", anywhere: true, bare: true, valued: "-C -f -I -o -W --directory --file --makefile",
		verbs: "all build* *-build test* *-test *-tests check* *check ci lint* verify e2e bench* release dist install compile coverage",
		light: "-v -n -q -p --dry-run --just-print --question", watch: serverTargets + " run *-watch watch-*",
	},
	{rule: "make/ninja", programs: "ninja", valued: "-C -f -j -k -l", light: "-n -t clean"},
	{rule: "make/cmake", programs: "cmake", verbs: "--build --workflow", anywhere: true, light: "clean help"},
	{rule: "make/ctest", programs: "ctest", light: "-N --show-only"},
	{rule: "make/meson", programs: "meson", verbs: "compile test", light: "--list"},
	{rule: "make/bazel", programs: "bazel bazelisk buck2", verbs: "build test coverage"},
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
