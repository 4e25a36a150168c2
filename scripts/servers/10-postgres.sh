# The main PostgreSQL. It accepts both TLS and plaintext.

server_install() { install_postgres; }

server_start() {
	local dir=$run_dir/postgres tls=$run_dir/postgres-tls
	postgres_port=$(free_port)
	make_certificates "$tls"
	postgres_start_for_tests "$(postgres_bin)" "$dir" "$postgres_port" \
		ssl=on "ssl_cert_file=$tls/server.pem" "ssl_key_file=$tls/server.key"

	export RIVET_TEST_POSTGRES_URL=$(postgres_url "$postgres_port")
	export RIVET_TEST_POSTGRES_CA=$tls/ca.pem
	export RIVET_TEST_POSTGRES_SOCKET_DIR=$dir
	export RIVET_TEST_POSTGRES_RESTART="$(printf '%q ' "${pg_ctl[@]}")restart --mode immediate"
}
