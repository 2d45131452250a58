# One harness that obeys a denial, and one that ignores it. Needs the tracer.
harness() {
	hook() { tollrun hook --adapter claude-code <<<'{"session_id":"'"$1"'","cwd":"'"$PWD"'",'"$2"'}'; }
	hook "$1" '"hook_event_name":"SessionStart"'
	hook "$1" '"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"git commit-tree '"$1"'"}'
	[[ $1 == obeyed ]] || git commit-tree "$1"
	sleep 1
}
tollrun agent start
(harness obeyed)
(harness ignored)
sleep 3
