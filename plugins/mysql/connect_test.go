package main

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/rivet-export/rivet/sdk"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

func TestConfig(t *testing.T) {
	for want, c := range map[string]sdk.Connection{
		"u p@/ tcp db.example:3306 a/b verified": {URL: "mysql://u:p%40%2F@db.example/a%2Fb"},
		"u p tcp [::1]:7 d plain":                {URL: "mysql://u:p@[::1]:7/d?charset=utf8mb4"},
		"u  tcp db.example:3306 d plain":         {URL: "mysql://u@db.example/d?tls=false"},
		"u  tcp localhost:3306 d encrypted":      {URL: "mysql://u@localhost/d?tls=true", TLSMode: "require"},
		"u  unix /run/my.sock d plain":           {URL: "mysql://u@/d?socket=/run/my.sock"},
		"u ?# tcp db.example:3306 d verified":    {Host: "db.example", User: "u", Password: "?#", Database: "d"},
	} {
		config, security := ct.Must(parseConfig(c)), "plain"
		if config.TLS != nil {
			security = map[bool]string{false: "verified", true: "encrypted"}[config.TLS.InsecureSkipVerify]
		}
		ct.Equal(t, c.URL, strings.Join([]string{config.User, config.Passwd, config.Net, config.Addr, config.DBName, security}, " "), want)
	}
	for text, word := range map[string]string{
		"mysql://u:12/hunter2@h/d":                           "malformed",
		"mysql://u:12?hunter2@h/d":                           "malformed",
		"mysql://u:12#hunter2@h/d":                           "malformed",
		"mysql://u:hunter2%@h/d":                             "malformed",
		"mysql://u:hunter2@tcp(h:3306)/d":                    "malformed",
		"mysql://u:hunter2@h:99999/d":                        "malformed",
		"mysql://u:hunter2@h/d?tls=preferred":                "verify-full",
		"mysql://u:hunter2@h/d?multiStatements=true":         "unknown parameter",
		"mysql://u:hunter2@h/d?allowAllFiles=true":           "unknown parameter",
		"mysql://u:hunter2@h/d?charset=latin1":               "utf8mb4",
		"mysql://u@localhost/d?allowCleartextPasswords=true": "unencrypted",
	} {
		_, err := parseConfig(sdk.Connection{URL: text})
		if ct.FailsWith(t, err, fail.Permanent, word); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the password is in: %v", err)
		}
	}
}

func TestTLS(t *testing.T) {
	d, ca := newDatabase(t, mySQLServer), ct.Need(t, "RIVET_TEST_MYSQL_CA")
	user := d.becomeUser("SELECT ON *", "REQUIRE NONE")
	d.exec("ALTER USER " + user + " REQUIRE SSL; FLUSH PRIVILEGES")
	port := uint32(ct.Must(strconv.Atoi(d.url.Port())))
	for _, c := range []struct{ host, mode, ca, fault string }{
		{"localhost", "verify-full", ca, ""},
		{"127.0.0.1", "verify-ca", ca, ""},
		{"127.0.0.1", "require", "", ""},
		{"127.0.0.1", "verify-full", ca, "a host name that it lists"},
		{"localhost", "verify-full", "", "ca_file"},
		{"localhost", "verify-ca", "", "ca_file"},
		{"localhost", "", "", "Access denied"},
	} {
		d.Subject = launch(t)
		err := d.TryConnect(&pluginv1.Connection{Host: c.host, Port: port, User: user, Password: "secret", Database: d.name, TlsMode: c.mode, TlsCaFile: c.ca}, "")
		if c.fault != "" {
			ct.FailsWith(t, err, fail.Permanent, c.fault)
		} else if err != nil {
			t.Errorf("%v: %v", c, err)
		} else {
			// The rows are many, and pause, so that reads time out within TLS records.
			rows := d.Rows(d.Query("SELECT repeat('x', 900) AS filler, IF(i % 500 = 0, SLEEP(0.02), 0) AS nap FROM " + numbers(3000)))
			ct.Equal(t, c.mode, len(rows), 3000)
		}
	}
	err := launch(t).TryConnect(&pluginv1.Connection{Url: ct.Need(t, mariaDBServer) + "?tls=skip-verify"}, "")
	ct.FailsWith(t, err, fail.Permanent, "turn on TLS in the server")
}

func TestUnixSocket(t *testing.T) {
	d := newDatabase(t, mySQLServer)
	socket := ct.Need(t, "RIVET_TEST_MYSQL_SOCKET")
	d.url.RawQuery = url.Values{"socket": {socket}}.Encode()
	d.reopen()
	ct.Equal(t, "the identity", d.Opened.Identity, socket+"/"+d.name)
	ct.Equal(t, "the rows", len(d.Rows(d.Query("SELECT repeat('x', 900) AS filler FROM "+numbers(1000)))), 1000)
}

func TestConnectionErrors(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		ct.Equal(t, "what Open learned", d.Opened, sdk.Opened{Identity: d.url.Host + "/" + d.name})
		err := launch(t).TryConnect(&pluginv1.Connection{Url: d.url.String() + "_missing"}, "")
		ct.FailsWith(t, err, fail.Permanent, "database's name")
		d.becomeUser("SELECT ON *", "WITH MAX_USER_CONNECTIONS 1")
		err = launch(t).TryConnect(&pluginv1.Connection{Url: d.url.String()}, "")
		ct.FailsWith(t, err, fail.Transient, "connection limit")
	})
	silent := ct.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	err := launch(t).TryConnect(&pluginv1.Connection{Url: "mysql://u@" + silent.Addr().String() + "/d?connect_timeout=1"}, "")
	ct.FailsWith(t, err, fail.Transient, "connect_timeout")
	ct.FailsWith(t, classify(&mysql.MySQLError{Number: 1213, Message: "Deadlock found"}), fail.Transient, "Deadlock")
}

func TestProxyDetection(t *testing.T) {
	for _, c := range []struct {
		query, answer string
		want          proxy
	}{
		{"select @@version_comment limit 1", "Debian 12", direct},
		{"PROXYSQL INTERNAL SESSION", "{}", proxySQL},
		{"select @@version_comment limit 1", "(ProxySQL)", proxySQL},
		{"select @@version_comment limit 1", "MariaDB MaxScale", maxScale},
		{"SELECT @@proxy_version", "2.5", proxySQL},
		{"SELECT CONNECTION_ID()", "8", multiplexed},
	} {
		answers := map[string]string{c.query: c.answer}
		got := detectProxy(func(query string) (string, error) {
			if answer, ok := answers[query]; ok {
				delete(answers, query)
				return answer, nil
			}
			if query == "SELECT CONNECTION_ID()" {
				return "7", nil
			}
			return "", errors.New("syntax error")
		})
		ct.Equal(t, c.answer, got, c.want)
		ct.Equal(t, "whether it warns", len(got.warnings()) == 1, c.want != direct)
	}
}

func TestNoSettingIsLeftInAProxy(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		s := &source{}
		ct.Must(s.Open(t.Context(), sdk.Connection{URL: d.url.String()}))
		defer s.Close()
		s.proxy = multiplexed
		ct.Must(s.Count(t.Context(), sdk.Query{SQL: "SELECT 1"}))
		ct.Equal(t, "the connections", s.db.Stats().OpenConnections, 1)
		var same bool
		err := s.db.QueryRow("SELECT @@time_zone = @@global.time_zone AND @@net_write_timeout = @@global.net_write_timeout").Scan(&same)
		ct.Equal(t, "whether the settings are the server's", []any{same, err}, []any{true, nil})
	})
}
