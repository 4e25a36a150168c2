# MySQL 8.4, in a time zone other than UTC. It accepts both TLS and plaintext.

mysql_prefix=$dev_dir/mysql84
mysql_options=(--no-defaults --innodb-redo-log-capacity=32M --innodb-doublewrite=off --performance-schema=off
	--auto-generate-certs=off --mysqlx=off)

# Initializing takes seconds, so it is done once and each run starts from a copy.
server_install() {
	local template=$mysql_prefix/template
	[ ! -e "$template/complete" ] || return 0
	{ [ -x "$mysql_prefix/bin/mysqld" ] || { have micromamba && conda_install mysql84 mysql-server=8.4; }; } &&
		rm -rf "$template" && server_dir "$template" &&
		"${as_server[@]}" "$mysql_prefix/bin/mysqld" "${mysql_options[@]}" --initialize-insecure --datadir="$template/data" &&
		touch "$template/complete"
}

server_start() {
	local dir=$run_dir/mysql tls=$run_dir/mysql-tls port
	port=$(free_port)
	make_certificates "$tls"
	cp -a "$mysql_prefix/template" "$dir"
	cat >"$dir/init.sql" <<-EOF
		DROP USER root@localhost;
		CREATE USER rivet IDENTIFIED BY '$postgres_password';
		GRANT ALL ON *.* TO rivet WITH GRANT OPTION;
		CREATE DATABASE rivet;
	EOF
	chmod 644 "$dir/init.sql"
	start_server "$dir/log" "$mysql_prefix/bin/mysqld" "${mysql_options[@]}" --datadir="$dir/data" --tmpdir="$dir" \
		--bind-address=127.0.0.1 --port="$port" --socket="$dir/socket" --init-file="$dir/init.sql" \
		--default-time-zone=+05:30 --character-set-server=utf8mb4 --collation-server=utf8mb4_0900_ai_ci \
		--ssl-cert="$tls/server.pem" --ssl-key="$tls/server.key" \
		--innodb-flush-log-at-trx-commit=0 --sync-binlog=0 --innodb-fast-shutdown=2
	await_server "$dir/log" grep -qs "ready for connections" "$dir/log"

	export RIVET_TEST_MYSQL_URL=mysql://rivet:$postgres_password@127.0.0.1:$port/rivet
	export RIVET_TEST_MYSQL_CA=$tls/ca.pem
	export RIVET_TEST_MYSQL_SOCKET=$dir/socket
}
