# Installs and runs MySQL 8.4, for the tests and the benchmark. It needs postgres.sh, for the password.

mysql_prefix=$dev_dir/mysql84
mysql_options=(--no-defaults --innodb-redo-log-capacity=32M --innodb-doublewrite=off --performance-schema=off
	--auto-generate-certs=off --mysqlx=off)

mysql_url() { echo "mysql://rivet:$postgres_password@127.0.0.1:$1/rivet"; }

# Initializing takes seconds, so it is done once and each server starts from a copy.
install_mysql() {
	local template=$mysql_prefix/template
	[ ! -e "$template/complete" ] || return 0
	{ [ -x "$mysql_prefix/bin/mysqld" ] || { have micromamba && conda_install mysql84 mysql-server=8.4; }; } &&
		rm -rf "$template" && server_dir "$template" &&
		"${as_server[@]}" "$mysql_prefix/bin/mysqld" "${mysql_options[@]}" --initialize-insecure --datadir="$template/data" &&
		touch "$template/complete"
}

# mysql_init DIR: makes a server in DIR/data, with the superuser and the database `rivet`.
mysql_init() {
	cp -a "$mysql_prefix/template" "$1"
	cat >"$1/init.sql" <<-EOF
		DROP USER IF EXISTS root@localhost;
		CREATE USER IF NOT EXISTS rivet IDENTIFIED BY '$postgres_password';
		GRANT ALL ON *.* TO rivet WITH GRANT OPTION;
		CREATE DATABASE IF NOT EXISTS rivet;
	EOF
	chmod 644 "$1/init.sql"
}

# mysql_start DIR PORT [OPTION...]: serves until the script ends, with its socket in DIR.
mysql_start() {
	rm -f "$1/log"
	start_server "$1/log" "$mysql_prefix/bin/mysqld" "${mysql_options[@]}" --datadir="$1/data" --tmpdir="$1" \
		--bind-address=127.0.0.1 --port="$2" --socket="$1/socket" --init-file="$1/init.sql" \
		--character-set-server=utf8mb4 --collation-server=utf8mb4_0900_ai_ci "${@:3}"
	await_server "$1/log" grep -qs "ready for connections" "$1/log"
}
