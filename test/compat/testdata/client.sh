# A day with the released client, against whichever daemon lies beside it.
# It never polls the daemon, so that what is said on the wire can be replayed.
set -eEuo pipefail
trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR

run() { tollrun admission run --resource build "$@"; }
exits() { local status=0; "${@:2}" || status=$?; ((status == $1)); }
says() { local out; out=$("${@:2}"); [[ $out == *"$1"* ]] || { echo "no '$1' in: $out" >&2 && false; }; }
await() { until grep -qs "$1" "$2"; do sleep 0.02; done; }
hook() {
	tollrun hook --adapter claude-code <<-END
		{"hook_event_name": "$1", "session_id": "old", "cwd": "$PWD", "permission_mode": "default",
		 "tool_name": "Bash", "tool_use_id": "call", "tool_input": {"command": "${2-}"}}
	END
}
git init -q .
printf '[admission.guard]\nresource = "build"\ntoolchains = ["node"]\n' >.tollrun.toml

says '"on-demand"' tollrun agent start --json
says hello run --label passes -- echo hello
exits 3 run --label fails -- sh -c 'exit 3'
exits 124 run --label hangs --deadline 100ms -- sleep 600
exits 0 tollrun own --label owned -- true

# One slot: a holder, one that gives up, and one that waits.
holder=$(CLAUDE_CODE_SESSION_ID=old run --label holder --detach -- sh -c 'echo held >held; exec sleep 600')
await held held
exits 75 run --label impatient --wait 0 -- false
run --label waiter -- echo waited >waited 2>waiting &
await 'place 1' waiting
says '1 running, 1 waiting' tollrun admission status
says waiter tollrun jobs
says holder tollrun job show "$holder"

hook SessionStart >/dev/null
says 'admission run' hook PreToolUse 'npm test'
says '"deny"' hook PreToolUse 'git commit-tree HEAD^{tree}'
says "$holder" hook Stop
hook SessionEnd >/dev/null

tollrun job cancel "$holder" >/dev/null
wait $!
await waited waited
exits 143 tollrun job wait "$holder"
tollrun job reap "$holder" >/dev/null
exits 1 tollrun job show nosuchid
says '"gave-up"' tollrun jobs --all --json
says commit-tree exits 3 tollrun audit # inconclusive, with no tracer
tollrun agent stop
