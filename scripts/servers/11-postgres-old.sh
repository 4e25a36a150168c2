# The distribution's PostgreSQL, without TLS.

server_install() { install_distro_postgres; }

server_start() {
	local port
	port=$(free_port)
	postgres_start_for_tests "$(distro_postgres_bin)" "$run_dir/postgres-old" "$port"
	export RIVET_TEST_POSTGRES_OLD_URL=$(postgres_url "$port")
}
