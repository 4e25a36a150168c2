# make_certificates DIR: writes a throw-away ca.pem, and server.pem and server.key for `localhost` only.
make_certificates() {
	local request=("${as_server[@]}" openssl req -x509 -config /dev/null -days 7 -nodes
		-newkey ec -pkeyopt ec_paramgen_curve:prime256v1)
	server_dir "$1"
	{
		"${request[@]}" -subj "/CN=Rivet test CA" -keyout "$1/ca.key" -out "$1/ca.pem" \
			-addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign &&
			"${request[@]}" -subj /CN=localhost -keyout "$1/server.key" -out "$1/server.pem" \
				-addext subjectAltName=DNS:localhost -CA "$1/ca.pem" -CAkey "$1/ca.key"
	} 2>"$1/log" || die_with_log "$1/log"
}
