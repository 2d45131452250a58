//go:build linux

package harmless

// A workflow is what an agent does in a fresh project, one shell call after another.
// Its calls may use $PORT, which is free, and $DOWNLOAD, the address of a large file.
type workflow struct {
	name    string
	quick   bool   // it runs in every go test
	project string // the archive in testdata that it starts from
	needs   string // programs, between spaces

	background  string // a call with run_in_background, made first
	interrupted string // a call that the user interrupts once it has made the file "started", made next
	calls       []string

	// prints is part of the output without tollrun. Two runs that fail alike would prove nothing.
	prints string
	// scratch are the files and directories that differ between any two runs, and are not compared.
	scratch []string
	// leaves are the names of the processes that outlive the last call. Orphans are those that tollrun rightly ends.
	leaves, orphans []string
}

const (
	fetch        = `until curl -sf "http://127.0.0.1:$PORT/"; do sleep 0.02; done`
	repository   = "git init -q -b main . && git config core.hooksPath hooks && git add -A"
	createDB     = "initdb --no-sync --auth trust --username shop db >/dev/null"
	startDB      = `pg_ctl -s -D db -l db/log -o "-p $PORT -k '' -h 127.0.0.1 -F" start`
	psql         = `psql -h 127.0.0.1 -p $PORT -U shop postgres -At`
	tmux         = "tmux -S tmux.socket "
	awaitPane    = "until " + tmux + "capture-pane -p | grep 'total 42'; do sleep 0.02; done"
	installGreet = "npm pack --silent ./library && npm install ./greet-1.0.0.tgz"
)

var (
	gitFiles  = []string{".git/index"}
	viteFiles = []string{"node_modules", "dev.log"}
	pyFiles   = []string{"__pycache__"}
	dbFiles   = []string{"db"}
)

var workflows = []workflow{
	{name: "shell-files", quick: true, prints: "500",
		calls: []string{"mkdir -p a/b && seq 500 >a/b/n && ln -s b/n a/link", "wc -l <a/link; find a | sort", "grep -r missing a"}},
	{name: "shell-statuses", quick: true, prints: "141 0",
		calls: []string{"exit 7", "kill -TERM $$", "no-such-program", `yes | head -n 1; echo "${PIPESTATUS[@]}"`}},
	// Without a cgroup or root, the limit on processes is lowered on purpose, against fork storms.
	{name: "shell-surroundings", quick: true, project: "make", needs: "make cc", prints: "SigIgn",
		calls: []string{"make -s test && sleep 0.3; umask; ulimit -a | grep -v processes; nproc; nice; env | cut -d= -f1 | sort; grep -E '^Sig(Blk|Ign)' /proc/self/status"}},
	{name: "shell-many-processes", prints: "200",
		calls: []string{"for i in $(seq 200); do { sleep 0.2; echo $i; } & done | wc -l"}},
	{name: "shell-stop-and-continue", needs: "ps", prints: "T\nS",
		calls: []string{
			"sleep 900 >/dev/null 2>&1 & echo $! >pid; sleep 0.1; kill -STOP $!; sleep 0.4; ps -o state= $!; kill -CONT $!; sleep 0.1; ps -o state= $!",
			"kill $(cat pid) && rm pid",
		}},
	{name: "nohup", quick: true, prints: "started", leaves: []string{"sleep"},
		calls: []string{"nohup sleep 900 >/dev/null 2>&1 & echo started"}},
	{name: "setsid", quick: true, needs: "setsid", prints: "started", leaves: []string{"sleep"},
		calls: []string{"setsid -f sleep 900 >/dev/null 2>&1; echo started"}},
	{name: "sort-in-memory", prints: "2000000",
		calls: []string{"seq 2000000 | sort -rn -S 200M | gzip -1 | zcat | sed -n 1p"}},
	{name: "download", needs: "curl", prints: "268435456",
		calls: []string{`curl -sSf -o large "$DOWNLOAD"`, "wc -c <large"}},

	{name: "make", quick: true, project: "make", needs: "make cc", prints: "total 42",
		calls: []string{"make -s -j4", "make nested 2>&1 | tail -n 3"}},
	{name: "make-fails", project: "make", needs: "make cc", prints: "Error 1",
		calls: []string{"echo 'int broken(' >>price.c", "make test"}},
	{name: "make-interrupted", quick: true, project: "make", needs: "make cc", prints: "total 42",
		interrupted: "make -s slow-test >/dev/null 2>&1", calls: []string{"make test"}},
	{name: "timeout", project: "make", needs: "make cc timeout", prints: "status 124",
		calls: []string{"timeout 20 make test", "timeout 0.5 make -s slow-test >/dev/null 2>&1; echo status $?; rm -f started"}},
	{name: "flock", quick: true, project: "make", needs: "make cc flock", prints: "total 42",
		background: "flock lock sh -c 'touch locked; make -s; sleep 0.3'",
		calls:      []string{"until [ -e locked ]; do sleep 0.02; done; flock lock make -s test"}},

	{name: "git-commit-hook", quick: true, project: "make", needs: "git make cc", prints: "total 42", scratch: gitFiles,
		calls: []string{repository, "git commit -m first", "echo broken >>price.c; git commit -am second", "git log --stat"}},
	{name: "git-push-hook", project: "make", needs: "git make cc", prints: "[new branch]", scratch: gitFiles,
		calls: []string{repository + " && git commit -qnm first", "git init -q --bare .git/upstream && git push .git/upstream main"}},
	{name: "git-stash-and-reset", project: "make", needs: "git", prints: "Dropped", scratch: gitFiles,
		calls: []string{
			repository + " && git commit -qnm first", "echo // >>price.c && git stash", "git stash pop",
			"git checkout -- price.c", "echo // >>main.c && git reset --hard", "touch junk && git clean -fd",
		}},
	{name: "git-bisect", project: "make", needs: "git make cc", prints: "is the first bad commit", scratch: gitFiles,
		calls: []string{
			repository + " && git commit -qnm first",
			"for line in // broken //; do echo $line >>price.c; git commit -qnam $line; done",
			"git bisect start HEAD HEAD~3 && git bisect run make -sB test; git bisect reset",
		}},

	{name: "tmux-check", quick: true, project: "make", needs: "tmux make cc", prints: "total 42",
		calls: []string{tmux + "new-session -d 'make -s test; exec sleep 900'", awaitPane, tmux + "kill-server"}},
	{name: "tmux-stays", project: "make", needs: "tmux make cc", prints: "total 42", leaves: []string{"sh", "tmux: server"},
		calls: []string{tmux + "new-session -d 'exec sh'", tmux + "send-keys 'make -s test' Enter; " + awaitPane}},

	{name: "go-test", quick: true, project: "go", needs: "go", prints: "ok",
		calls: []string{"go test -count=1 ./..."}},
	{name: "go-test-one-fails", project: "go", needs: "go", prints: "sold out",
		calls: []string{"SOLD_OUT=1 go test ./price -run TestStock 2>&1 | tail"}},
	{name: "go-build-and-vet", project: "go", needs: "go", prints: "status 3",
		calls: []string{"go vet ./... && go build -o shop .", "./shop; echo status $?"}},

	{name: "cargo-test", project: "cargo", needs: "cargo", prints: "1 passed", scratch: []string{"target"},
		calls: []string{"cargo test"}},
	{name: "cargo-run", project: "cargo", needs: "cargo", prints: "total 42", scratch: []string{"target"},
		calls: []string{"cargo check", "cargo run -q"}},

	{name: "pytest", project: "python", needs: "pytest", prints: "3 passed", scratch: pyFiles,
		calls: []string{"pytest -q"}},
	{name: "pytest-one-fails", project: "python", needs: "pytest", prints: "1 failed", scratch: pyFiles,
		calls: []string{"SOLD_OUT=1 pytest -q --tb=no -k stock"}},

	{name: "npm-install", project: "node", needs: "npm", prints: "hello from greet",
		calls: []string{installGreet, `node -p 'require("greet")'`}},
	{name: "tsc", project: "node", needs: "npm", prints: "reduce",
		calls: []string{"npm run typecheck && cat out/price.js"}},
	{name: "vitest", project: "node", needs: "npm", prints: "2 passed", scratch: viteFiles,
		calls: []string{"npm test"}},
	{name: "vitest-one-fails", project: "node", needs: "npm", prints: "1 failed", scratch: viteFiles,
		calls: []string{"EMPTY=1 npx vitest run -t empty 2>&1 | grep Tests"}},
	{name: "vite-dev", project: "node", needs: "npm curl", prints: "/@vite/client", scratch: viteFiles,
		background: "npm run dev >dev.log 2>&1", calls: []string{fetch},
		leaves: []string{"bash", "esbuild", "node", "npm", "sh"}, orphans: []string{"bash", "esbuild", "node", "npm", "sh"}},
	{name: "vite-dev-nohup", project: "node", needs: "npm curl", prints: "/@vite/client", scratch: viteFiles,
		calls:  []string{"nohup npm run dev >dev.log 2>&1 &", fetch},
		leaves: []string{"esbuild", "node", "npm", "sh"}},
	{name: "build-and-start", project: "node", needs: "npm curl", prints: "/assets/index", scratch: viteFiles,
		calls:  []string{"npm run build && { nohup npm start >dev.log 2>&1 & }", fetch},
		leaves: []string{"node", "npm", "sh"}},
	{name: "headless-browser", project: "node", needs: "npm curl chromium", prints: "total 42", scratch: append([]string{"profile"}, viteFiles...),
		calls: []string{
			"npx vite build >dev.log && { node server.js >dev.log 2>&1 & }", fetch,
			`chromium --headless --user-data-dir=profile --dump-dom "http://127.0.0.1:$PORT/" 2>/dev/null`,
		},
		leaves: []string{"node"}, orphans: []string{"node"}},

	{name: "postgres-query", needs: "initdb pg_ctl psql", prints: "5000050000", scratch: dbFiles,
		calls: []string{
			createDB + " && " + startDB,
			psql + " -c 'create table n as select generate_series(1, 100000) i' -c 'select sum(i) from n'",
			"pg_ctl -s -D db stop",
		}},
	{name: "install-and-start-postgres", project: "node", needs: "npm initdb pg_ctl psql", prints: "42", scratch: dbFiles,
		calls:  []string{createDB, installGreet + " && " + startDB, psql + " -c 'select 42'"},
		leaves: []string{"postgres"}},
}
