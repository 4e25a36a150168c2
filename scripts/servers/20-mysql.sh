# MySQL 8.4, in a time zone other than UTC. It accepts both TLS and plaintext.

server_install() { install_mysql; }

server_start() {
	local dir=$run_dir/mysql tls=$run_dir/mysql-tls port
	port=$(free_port)
	make_certificates "$tls"
	mysql_init "$dir"
	mysql_start "$dir" "$port" --default-time-zone=+05:30 --ssl-cert="$tls/server.pem" --ssl-key="$tls/server.key" \
		--innodb-flush-log-at-trx-commit=0 --sync-binlog=0 --innodb-fast-shutdown=2

	export RIVET_TEST_MYSQL_URL=$(mysql_url "$port")
	export RIVET_TEST_MYSQL_CA=$tls/ca.pem
	export RIVET_TEST_MYSQL_SOCKET=$dir/socket
}
