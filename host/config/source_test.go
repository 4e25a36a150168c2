package config

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/sdk/fail"
)

func TestURLForms(t *testing.T) {
	const address = "dbx://u:p%40ss@h/d?sslpassword=a+b"
	t.Setenv("DB_URL", address+"\r")
	for _, key := range []string{"url: '" + address + "'", "url: 'DBX" + address[3:] + "'", "url: '${DB_URL}'", "url_env: DB_URL", "url_file: url.txt"} {
		s := mustLoad(t, online, document("{type: db, "+key+"}"), "url.txt", "\ufeff"+address+"\r\n").Source
		equal(t, s.Connection.Url, address)
		equal(t, s.Connection.TlsMode, "")
		equal(t, s.Secrets, []string{"p%40ss", "p@ss", "a b", "a+b"})
	}
}

func TestFields(t *testing.T) {
	t.Setenv("DB_PASSWORD", "007")
	for _, key := range []string{"password: 007", "password_env: DB_PASSWORD"} {
		s := mustLoad(t, online, document("{type: db, host: h, port: 1, user: u, database: d, "+key+"}")).Source
		c := s.Connection
		equal(t, []any{c.Url, c.Host, c.Port, c.User, c.Password, c.Database}, []any{"", "h", uint32(1), "u", "007", "d"})
		equal(t, s.Secrets, []string{"007"})
	}
}

func TestTLS(t *testing.T) {
	for block, want := range map[string]string{
		"":                               "verify-full",
		"mode: verify-ca":                "verify-ca",
		"accept_invalid_hostnames: true": "verify-ca",
		"accept_invalid_certs: true, accept_invalid_hostnames: true": "require",
		"accept_invalid_certs: true, mode: disable":                  "disable",
	} {
		equal(t, mustLoad(t, online, document(`{type: db, url: "db://h", tls: {`+block+"}}")).Source.Connection.TlsMode, want)
	}
	c := mustLoad(t, online, document(`{type: db, url: "db://h", tls: {ca_file: ca.pem}}`), "ca.pem", "pem")
	equal(t, c.Source.Connection.TlsCaFile, filepath.Join(c.Dir, "ca.pem"))
}

func TestSettings(t *testing.T) {
	o := Options{Spec: testSpec, Params: map[string]string{"N": "9007199254740993"}}
	s := mustLoad(t, o, document("{type: feed, feed: {count: '${N}', ratio: 1.5, loud: true, token: 0123, flavour: relaxed, tags: [a]}}", "parallel: 2")).Source
	equal(t, string(s.Settings), `{"count":9007199254740993,"flavour":"relaxed","loud":true,"ratio":1.5,"tags":["a"],"token":"0123"}`)
	equal(t, s.Secrets, []string{"0123"})
	equal(t, s.Connection == nil, true)
}

// Wherever a case has hunter2, the error must not repeat it.
func TestSourceRules(t *testing.T) {
	t.Setenv("DB_EMPTY", "")
	const fields = "type: db, host: h, user: u, database: d, "
	for _, c := range [][2]string{
		{"url: 'db://h'", "source has no type"},
		{"typ: db", `did you mean "type"?`},
		{"type: ../db", "not a plugin's name"},
		{"type: 'db://u:hunter2@h'", "not a plugin's name"},
		{"type: loader", "is not a source"},
		{"type: db", "has no connection"},
		{"type: db, url: 'db://u:hunter2@h', url_env: X", "url and url_env exclude each other"},
		{"type: db, url: 'db://h', password: hunter2", "url and password exclude each other"},
		{"type: db, url: 'hunter2:x@h'", "start it with db:// or dbx://"},
		{"type: db, url: 'password=hunter2'", "no scheme"},
		{"type: db, url: [hunter2]", "single value"},
		{"type: db, url:db://u:hunter2@h", "unknown key"},
		{"type: db, 'db://u:hunter2@h': 1", "unknown key"},
		{"type: db, url_env: DB_UNSET", "DB_UNSET is not set"},
		{"type: db, url_env: DB_EMPTY", "is empty"},
		{"type: db, url_env: 'db://u:hunter2@h'", "not its value"},
		{"type: db, url_file: 'db://u:hunter2@h'", "cannot read the file"},
		{"type: db, url_file: missing", "cannot read ... missing"},
		{"type: db, url_file: two.txt", "several lines"},
		{"type: db, host: h, user: u", "source has no database"},
		{"type: db, host: 'db://u:hunter2@h', user: u, database: d", "holds a URL"},
		{fields + "port: 65536", "out of range"},
		{fields + "port: hunter2", "not a whole number"},
		{fields + "password: hunter2, password_env: X", "exclude each other"},
		{fields + "password_env: hunter2", "not its value"},
		{fields + "password: a,hunter2", "put it in quotes"},
		{fields + "password: *hunter2 ", "put it in quotes"},
		{fields + "password: &hunter2 ", "put it in quotes"},
		{fields + "password: !hunter2 ", "put it in quotes"},
		{fields + "password: !!int hunter2", "put it in quotes"},
		{fields + "password: @hunter2", "invalid YAML"},
		{fields + `password: "\hunter2"`, "single quotes"},
		{fields + "password: 'a${hunter2'", "valid reference"},
		{fields + "password: '${DB_UNSET:-hunter2}'", "no default values"},
		{fields + "throttle_ms: 1", "put it under source.tuning:"},
		{fields + "ca_file: x", "put it under source.tls:"},
		{fields + "tls: {ca_file: missing.pem}", "cannot read ... missing.pem"},
		{fields + "tls: {mode: verify_full}", `did you mean "verify-full"?`},
		{fields + "tls: {mode: require, accept_invalid_certs: true}", "exclude each other"},
		{fields + "tls: {mode: verify-full, accept_invalid_hostnames: true}", "exclude each other"},
		{fields + "db: {x: 1}", "source.db takes no keys"},
		{"type: feed, feed: {count: 1}, url: 'db://h'", "takes no connection"},
		{"type: feed", "needs the setting count; add it under source.feed:"},
		{"type: feed, count: 1", "put it under source.feed:"},
		{"type: feed, feed: hunter2", "must be a block"},
		{"type: feed, feed: {cuont: 1}", `29: unknown key "cuont"; did you mean "count"?`},
		{"type: feed, feed: {count: 1, pin: hunter2}", "source.feed.pin is not a whole number"},
		{"type: feed, feed: {count: 1, token: [hunter2]}", "single value"},
		{"type: feed, feed: {count: 1, flavour: hunter2}", "use one of relaxed, canonical"},
		{"type: feed, feed: {count: 1, tags: [a, zzz]}", "unknown value"},
	} {
		t.Run("", func(t *testing.T) {
			_, err := load(t, online, document("{"+c[0]+"}"), "two.txt", "db://u:hunter2@h\ndb://h\n")
			wantError(t, err, "rivet.yaml:1: ... "+c[1])
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: the secret is in %v", c[0], err)
			}
		})
	}
}

func TestSourceWithoutSeeks(t *testing.T) {
	for _, key := range []string{"mode: chunked", "mode: incremental", "mode: time_window", "partition_by: d"} {
		_, err := load(t, online, document("{type: feed, feed: {count: 1}}", key))
		wantError(t, err, ":4:5: ... [RIVET_CONFIG_SOURCE_MODE_UNSUPPORTED]")
	}
}

func TestSourceOfWholeTables(t *testing.T) {
	mustLoad(t, online, document("{type: documents}", "mode: full", "parallel: 2"))
	for _, key := range []string{"mode: chunked", "mode: incremental", "mode: time_window", "partition_by: d", "query: SELECT 1", "query_file: q.sql"} {
		_, err := load(t, online, document("{type: documents}", key))
		wantError(t, err, ":4:5: ... the documents source does not support ... [RIVET_CONFIG_SOURCE_MODE_UNSUPPORTED]")
	}
}

func TestSpecErrorKeepsItsClass(t *testing.T) {
	c, err := load(t, online, document("{type: other}"))
	equal(t, []any{c == nil, fail.ClassOf(err), fail.CodeOf(err)}, []any{true, fail.Refused, "RIVET_PLUGIN_MISSING"})
	equal(t, strings.HasSuffix(err.Error(), ":1:10: no plugin other; install it"), true)
}

func TestOfflineNeedsNoConnection(t *testing.T) {
	for _, source := range []string{
		"{type: db, url: '${DB_UNSET}'}",
		"{type: db, url_env: DB_UNSET, tls: {ca_file: missing}}",
		"{type: db, url_file: missing}",
		"{type: '${DB_UNSET}', host: '${DB_UNSET}', port: '${DB_UNSET}', password_env: DB_UNSET}",
		"{type: other, other: {anything: ['${DB_UNSET}']}}",
	} {
		c := mustLoad(t, Options{}, document(source, "query: SELECT ${DB_UNSET}", "mode: incremental", "cursor_column: c"))
		equal(t, c.Exports[0].Query, "SELECT ${DB_UNSET}")
	}
	_, err := load(t, Options{}, withExport("destination: {type: local, path: '${DB_UNSET}'}"))
	wantError(t, err, "${DB_UNSET} is not defined")
}

func TestAnyPasswordIsASecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.StringMatching(`[ -~é]{1,12}`).Draw(t, "password")
		for _, address := range []string{
			"db://" + url.UserPassword("u", password).String() + "@h:1/d?user=a@b",
			"db://u:" + password + "@h1:1,h2:2/d",
			"db://h/d?x=1&Password=" + url.QueryEscape(password) + "&y=2",
		} {
			if !slices.Contains(urlSecrets(address), password) {
				t.Fatalf("%s: got %q", address, urlSecrets(address))
			}
		}
	})
}
