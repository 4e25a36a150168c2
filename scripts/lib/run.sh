# Runs servers for as long as the script lives. Sourcing this makes $run_dir, which is removed on exit.

# The prefix of a server's command line: servers refuse to run as root.
as_server=(env -C /)
if is_root; then
	as_server+=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi

# server_dir PATH: makes a directory that only the servers' user can enter.
server_dir() {
	mkdir -m 700 "$1"
	if is_root; then chown nobody "$1"; fi
}

# Below the ephemeral range, so that no client takes the port while its server restarts.
free_port() {
	python3 - <<-'EOF'
		import contextlib, random, socket
		for port in random.sample(range(20000, 32000), 100):
		    with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
		        print(port)
		        break
		else:
		    raise SystemExit("no free port")
	EOF
}

# on_exit COMMAND...: runs when the script ends, latest first.
on_exit() { exit_commands=("$(printf '%q ' "$@")" "${exit_commands[@]}"); }

run_exit_commands() {
	trap '' HUP INT TERM PIPE
	local command
	for command in "${exit_commands[@]}"; do eval "$command" || true; done
}

# stop_child PID: ends a background job of this shell, unless it has ended already.
stop_child() {
	if jobs -pr | grep -qx "$1"; then kill "$1" 2>/dev/null && wait "$1"; fi
}

# start_server LOG COMMAND...: starts a server that stays in the foreground.
start_server() {
	"${as_server[@]}" "${@:2}" >"$1" 2>&1 &
	on_exit stop_child $!
}

# await_server LOG PROBE...: waits up to 30 s for the probe to succeed.
await_server() {
	local deadline=$((SECONDS + 30))
	until "${@:2}"; do
		[ $SECONDS -lt $deadline ] || die_with_log "$1"
		sleep 0.05
	done
}

die_with_log() {
	tail -n 20 "$1" >&2
	die "a server did not start; its log is above"
}

# run_command COMMAND...: runs it as a job, since bash handles no signal while it waits for a foreground command.
run_command() {
	# A job would otherwise ignore Ctrl-C and lose its standard input.
	env --default-signal=INT,QUIT "$@" <&0 &
	on_exit stop_child $!
	wait $!
}

exit_commands=()
trap run_exit_commands EXIT
run_dir=$(mktemp -d "$dev_dir/run.XXXXXX")
on_exit rm -rf "$run_dir"
chmod 755 "$run_dir"
