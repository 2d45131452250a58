package classifier

// A launcher is a program that runs the command in its arguments.
type launcher struct {
	programs names
	// verbs, if set, are the subcommands that launch, such as the run of `uv run`.
	// groups may stand before one, such as the compose of `docker compose exec`.
	verbs, groups names
	// valued and attached are the options with values. See scanner.
	valued, attached names
	// longOnly is true where -ab is one option.
	longOnly bool
	// operands counts the words before the command, such as timeout's duration.
	// With afterDashes, all up to "--" are such words.
	operands    int
	afterDashes bool
	// With an inert option, nothing runs.
	inert names
	// The value of these options is: shell text; a program, as in python -m; a
	// package script; the directory to run in.
	text, module, script, chdir names
	// textGoesOn is true when the remaining words belong to the text.
	textGoesOn bool
	// joins is true when the words are joined into shell text, and each when
	// every one is a text of its own.
	joins, each bool
	// endless is true for a launcher that runs its command again and again.
	endless bool
	// interprets is true when the command is a script that runs in this very process.
	interprets bool
	// tasks is true when the command may be the name of a project's task.
	tasks bool
	// What stands behind a noPrefix launcher is denied or waits, but is not
	// rewritten. A foreign one runs it in a container, so it only waits.
	noPrefix, foreign bool

	// assigns is true when VAR=value may precede the command, and clears when
	// the command gets a fresh environment.
	assigns, clears bool
	// These options empty the environment, keep it, set a variable, remove one.
	clearing, keeping, setting, unsetting names

	// feeds is true when the input becomes arguments, in place of a marker that
	// a replacing option names or else at the end.
	feeds     bool
	replacing names
}

var ownLauncher = launcher{valued: "--resource --project-root --label --owner --memory --deadline --wait --call --group --mailbox --cores"}

var launchers = []launcher{
	{
		programs: "env", valued: "-u -C -S -P -a --unset --chdir --split-string --argv0", assigns: true,
		clearing: "-i --ignore-environment", unsetting: "-u --unset", chdir: "-C --chdir", text: "-S --split-string", textGoesOn: true,
	},
	{programs: "timeout gtimeout", valued: "-s -k --signal --kill-after", operands: 1},
	{programs: "nice", valued: "-n --adjustment"},
	{programs: "nohup setsid unbuffer chronic eatmydata busybox corepack caffeinate nocache valgrind"},
	{programs: "stdbuf gstdbuf", valued: "-i -o -e --input --output --error"},
	{programs: "time gtime", valued: "-f -o --format --output"},
	{programs: "ionice", valued: "-c -n --class --classdata", inert: "-p -P -u --pid"},
	{programs: "taskset chrt", operands: 1, inert: "-p --pid"},
	{programs: "prlimit", attached: "-c -d -e -f -i -l -m -n -q -r -s -t -u -v -x -y"},
	{programs: "numactl", valued: "-C -N -m -i -p"},
	{programs: "setpriv", valued: "--reuid --regid --groups --inh-caps --ambient-caps --bounding-set --pdeathsig", clearing: "--reset-env"},
	{programs: "unshare", valued: "-S -G -w --setuid --setgid --wd --map-user --map-group --propagation", chdir: "-w --wd"},
	{programs: "strace ltrace", valued: "-o -e -p -s -u -E -P -a -b -I -O -S -X"},
	{programs: "perf", verbs: "stat record trace", valued: "-e -o -F -c -r -p -C"},
	{programs: "xvfb-run", valued: "-e -f -n -p -s -w --server-args --server-num --auth-file --error-file"},
	{programs: "flock", valued: "-w -E -c --timeout --wait --conflict-exit-code --command", operands: 1, text: "-c --command"},
	{programs: "script", valued: "-c -E -I -O -B -T -m --command", operands: 1, text: "-c --command"},
	{
		programs: "sudo doas", valued: "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir --chroot --close-from",
		inert: "-l -v -e -V -K --list --validate --edit", chdir: "-D --chdir", assigns: true, clears: true, keeping: "-E --preserve-env",
	},
	{
		programs: "su runuser", valued: "-c -s -g -G -u -w --command --shell --group --user", afterDashes: true,
		text: "-c --command", clearing: "-l --login",
	},
	{
		programs: "systemd-run", valued: "-p -u -E -M -H --property --unit --setenv --slice --description --uid --gid --working-directory",
		inert: "-M -H --machine --host", clears: true, keeping: "--scope", setting: "-E --setenv", chdir: "--working-directory",
	},
	{
		programs: "xargs gxargs", valued: "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars --process-slot-var",
		attached: "-e -i -l", feeds: true, replacing: "-I -J -i --replace",
	},
	{
		programs: "parallel", valued: "-j -P -n -N -L -I -a -d -S --jobs --max-args --halt --joblog --results --timeout --delay --colsep",
		inert: "-S --sshlogin --dry-run", feeds: true, joins: true, replacing: "-I",
	},
	{programs: "watch", valued: "-n -q --interval", attached: "-d", joins: true, endless: true},
	{programs: "watchexec entr", valued: "-e -w -i -f -d --exts --watch --ignore --filter --debounce", joins: true, endless: true},
	{programs: "hyperfine", valued: "-w -r -m -M -p -s -c -n --warmup --runs --prepare --setup --cleanup --export-*", each: true},
	{programs: "direnv", verbs: "exec", operands: 1},
	{programs: "mise rtx", verbs: "exec x", valued: "-C -c --cd --command", afterDashes: true, chdir: "-C --cd", text: "-c --command"},
	{programs: "asdf bundle fnm rbenv pyenv", verbs: "exec", valued: "--using"},
	{programs: "volta", verbs: "run", valued: "--node --npm --yarn --pnpm"},
	{programs: "nix", verbs: "develop shell", valued: "-c --command", afterDashes: true, module: "-c --command"},
	{programs: "nix-shell", valued: "--run --command", afterDashes: true, text: "--run --command"},
	{programs: "rtk", verbs: "proxy err test summary", noPrefix: true},
	{programs: "rtk", tasks: true, noPrefix: true},
	{programs: "op doppler infisical dotenvx", verbs: "run", afterDashes: true, noPrefix: true},
	{programs: "aws-vault flox", verbs: "exec activate", afterDashes: true, noPrefix: true},
	{programs: "devbox devenv", verbs: "run shell", valued: "-c --config", tasks: true, noPrefix: true},
	{programs: "fakeroot proxychains proxychains4 torsocks xcrun arch bear", valued: "-f -sdk --sdk", longOnly: true, inert: "--find", noPrefix: true},
	{programs: "gosu su-exec", operands: 1, noPrefix: true},
	{
		programs: "docker podman docker-compose podman-compose", verbs: "run exec", groups: "compose container", operands: 1, foreign: true,
		valued: dockerValued + " -e -v -w -u -m --env --volume --workdir --user --name --network --platform --mount --entrypoint --memory --cpus",
	},

	// JavaScript. The package managers have a table of their own.
	{programs: "npx npx-cli.js pnpx bunx", valued: "-p -c -w --package --call --workspace --prefix --registry --cache", longOnly: true, inert: "-v -h", text: "-c --call"},
	{
		programs: "node nodejs tsx", longOnly: true, inert: "-e -p -c -v -h --eval --print --check --test", script: "--run", interprets: true,
		valued: "-r -C --require --import --loader --experimental-loader --conditions --env-file --run --max-old-space-size --stack-size",
	},
	{programs: "cross-env", assigns: true},
	{programs: "dotenv", valued: "-e -v -f -c", afterDashes: true},
	{programs: "c8 nyc", valued: "-r -o -x -n --reporter --include --exclude"},
	{programs: "concurrently", valued: "-n -c -p -s -m --names --prefix-colors --prefix --success --max-processes", each: true},

	// Python.
	{programs: "python python2* python3* pypy* py", valued: "-m -c -W -X", inert: "-c -V -h", module: "-m", interprets: true},
	{programs: "coverage", verbs: "run", valued: "-m --source --rcfile --include --omit --data-file", module: "-m", interprets: true},
	{
		programs: "uv", verbs: "run", chdir: "--directory",
		valued: "-p -w --python --with --with-requirements --with-editable --extra --group --only-group --package --project --directory --env-file --index",
	},
	{programs: "uvx", valued: "-p -w --python --from --with"},
	{programs: "poetry pipenv pdm hatch rye pipx pixi", verbs: "run", valued: "-C -P -e --directory --project --environment --spec", tasks: true},
	{programs: "conda mamba micromamba", verbs: "run", valued: "-n -p --name --prefix --cwd", chdir: "--cwd"},

	// Other interpreters. A main class counts as Java's script.
	{programs: "ruby ruby2* ruby3* ruby4*", valued: "-I -r -C -e", inert: "-e -c -v", interprets: true, noPrefix: true},
	{programs: "php php7* php8*", valued: "-d -c -r -S", inert: "-r -l -v -i -m -S", interprets: true, noPrefix: true},
	{programs: "java", valued: "-cp -classpath -jar --add-opens --add-exports", longOnly: true, module: "-jar", interprets: true, noPrefix: true},

	// Go and Rust.
	{programs: "go", verbs: "tool", longOnly: true, interprets: true},
	{programs: "rustup", verbs: "run", operands: 1},
}
