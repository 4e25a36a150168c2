package main

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/sdk"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

func TestTLSModeOfEachHost(t *testing.T) {
	// parseConfig changes the environment, which t.Setenv puts back.
	for _, name := range environment {
		t.Setenv(name, "")
	}
	const base = "postgres://u:p?=@localhost,db.invalid/d"
	for _, c := range []struct {
		connection sdk.Connection
		want       string
	}{
		{sdk.Connection{URL: base}, "plain verified"},
		{sdk.Connection{URL: base + "?sslmode=disable"}, "plain plain"},
		{sdk.Connection{URL: base + "?sslmode=prefer"}, "encrypted plain encrypted plain"},
		{sdk.Connection{URL: base, Env: map[string]string{"PGSSLMODE": "verify-full"}}, "verified verified"},
		{sdk.Connection{URL: base, TLSMode: "require"}, "encrypted encrypted"},
		{sdk.Connection{URL: base + "?sslmode=disable", TLSMode: "verify-full"}, "verified verified"},
		{sdk.Connection{URL: "postgres://u:p?=@db.invalid", TLSMode: "disable"}, "plain"},
		{sdk.Connection{URL: "postgres://db.invalid?user=u", TLSMode: "disable"}, "plain"},
		{sdk.Connection{Host: "db.invalid", User: "u", Database: "d"}, "verified"},
		{sdk.Connection{Host: "::1", User: "u", Database: "d"}, "plain"},
	} {
		var got []string
		for _, target := range targets(ct.Must(parseConfig(c.connection))) {
			switch tls := *target.tls; {
			case tls == nil:
				got = append(got, "plain")
			case tls.InsecureSkipVerify:
				got = append(got, "encrypted")
			default:
				got = append(got, "verified")
			}
		}
		ct.Equal(t, fmt.Sprintf("%+v", c.connection), strings.Join(got, " "), c.want)
	}
	const odd = "a b+&=@/?#%'é"
	config := ct.Must(parseConfig(sdk.Connection{Host: "db.invalid", User: odd, Password: odd, Database: odd}))
	ct.Equal(t, "fields", []any{config.User, config.Password, config.Database, int(config.Port)}, []any{odd, odd, odd, 5432})
}

func TestWaysToConnect(t *testing.T) {
	d := newDatabase(t, newServer, "")
	ca, socketDir := ct.Need(t, "RIVET_TEST_POSTGRES_CA"), ct.Need(t, "RIVET_TEST_POSTGRES_SOCKET_DIR")
	password, _ := d.url.User.Password()
	address, name, port := d.url.String(), d.url.Path[1:], uint32(ct.Must(strconv.Atoi(d.url.Port())))
	ct.Equal(t, "identity", d.Opened.Identity, d.url.Host+"/"+name)
	check := func(c *pluginv1.Connection, want string) {
		t.Helper()
		d.Subject = launch(t)
		if err := d.TryConnect(c, ""); err != nil {
			t.Fatal(err)
		}
		q := d.Query("SELECT ssl, current_setting('application_name') FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
		ct.Equal(t, "TLS and name", d.Rows(q), []string{want})
	}
	check(&pluginv1.Connection{Url: address + "?application_name=mine"}, "false|mine")
	// The certificate lists the name alone.
	byName := strings.Replace(address, d.url.Hostname(), "localhost", 1)
	err := launch(t).TryConnect(&pluginv1.Connection{Url: address, TlsMode: "verify-full", TlsCaFile: ca}, "")
	ct.FailsWith(t, err, fail.Permanent, "host name")
	check(&pluginv1.Connection{Url: byName + "?sslmode=verify-full&sslrootcert=" + ca}, "true|rivet")
	check(&pluginv1.Connection{Url: address, TlsMode: "require"}, "true|rivet")
	check(&pluginv1.Connection{Url: address, TlsMode: "verify-ca", TlsCaFile: ca}, "true|rivet")
	check(&pluginv1.Connection{Url: byName, TlsMode: "verify-full", TlsCaFile: ca}, "true|rivet")
	check(&pluginv1.Connection{Host: socketDir, Port: port, User: "rivet", Database: name}, "false|rivet")

	fields := &pluginv1.Connection{Host: d.url.Hostname(), Port: port, User: "rivet", Database: name}
	home := t.TempDir()
	ct.Equal(t, "write", os.WriteFile(filepath.Join(home, ".pgpass"), []byte("*:*:*:rivet:"+password+"\r\n"), 0o600), nil)
	t.Setenv("HOME", home)
	check(fields, "false|rivet")
	t.Setenv("HOME", t.TempDir())
	t.Setenv("PGPASSWORD", password)
	check(fields, "false|rivet")
}

func TestFailuresToConnect(t *testing.T) {
	address, old, pooled := ct.Need(t, newServer), ct.Need(t, oldServer), ct.Need(t, pooler)
	password, _ := ct.Must(url.Parse(address)).User.Password()
	silent := ct.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	closed := ct.ClosedPort()
	for _, c := range []struct {
		url, tls string
		class    fail.Class
		word     string
	}{
		{strings.Replace(address, password, "x"+password, 1), "", fail.Permanent, "check the user"},
		{strings.Replace(pooled, password, "x"+password, 1), "", fail.Permanent, "check the user"},
		{address + "_missing", "", fail.Permanent, "database's name"},
		{pooled + "_missing", "", fail.Permanent, "database's name"},
		{pooled + "?nonsense=1", "", fail.Permanent, "nonsense"},
		{address, "verify-full", fail.Permanent, "ca_file"},
		{address, "verify-ca", fail.Permanent, "ca_file"},
		{old, "require", fail.Permanent, "turn on TLS"},
		{address + "?sslmode=maybe", "", fail.Permanent, "sslmode"},
		{"postgres://u:" + password + "%zz@" + closed, "", fail.Permanent, "percent-encode"},
		{"postgres://u:1/" + password + "@" + closed + "/d", "", fail.Permanent, "percent-encode"},
		{"postgres://u:" + password + "@" + closed, "", fail.Transient, "server is running"},
		{"postgres://u:" + password + "@" + silent.Addr().String() + "?connect_timeout=1", "", fail.Transient, "connect_timeout"},
	} {
		err := launch(t).TryConnect(&pluginv1.Connection{Url: c.url, TlsMode: c.tls}, "")
		ct.FailsWith(t, err, c.class, c.word)
		if strings.Contains(fmt.Sprint(err), password) {
			t.Errorf("the password is in: %v", err)
		}
	}
}

func TestAnUnescapedAtSignShowsNoPassword(t *testing.T) {
	for _, name := range environment {
		t.Setenv(name, "")
	}
	_, err := parseConfig(sdk.Connection{URL: "postgres://u:first@second@127.0.0.1/d"})
	ct.Equal(t, "error", err, errBadURL)
}

func TestTooManyConnectionsIsTransient(t *testing.T) {
	d := newDatabase(t, newServer, "")
	as := *d.url
	as.User = url.UserPassword(d.becomeUser(), "secret")
	d.exec("ALTER ROLE " + as.User.Username() + " CONNECTION LIMIT 1")
	err := launch(t).TryConnect(&pluginv1.Connection{Url: as.String()}, "")
	ct.FailsWith(t, err, fail.Transient, "parallel")
}
