# pgBouncer in transaction mode, in front of every database of the main PostgreSQL.

server_install() {
	[ -n "${postgres_port:-}" ] && { [ -x /usr/sbin/pgbouncer ] || apt_install pgbouncer pgbouncer; }
}

server_start() {
	local dir=$run_dir/pgbouncer port
	port=$(free_port)
	server_dir "$dir"
	echo "\"rivet\" \"$postgres_password\"" | "${as_server[@]}" tee "$dir/users" >/dev/null
	"${as_server[@]}" tee "$dir/pgbouncer.ini" >/dev/null <<-EOF
		[databases]
		* = host=127.0.0.1 port=$postgres_port

		[pgbouncer]
		listen_addr = 127.0.0.1
		listen_port = $port
		unix_socket_dir =
		pool_mode = transaction
		auth_type = scram-sha-256
		auth_file = $dir/users
		admin_users = rivet
		; The default would lock tests out for 15 s after a server restart.
		server_login_retry = 1
	EOF
	start_server "$dir/log" /usr/sbin/pgbouncer "$dir/pgbouncer.ini"
	await_server "$dir/log" "$(postgres_bin)/pg_isready" --quiet --dbname "$(postgres_url "$port")"
	export RIVET_TEST_PGBOUNCER_URL=$(postgres_url "$port")
}
