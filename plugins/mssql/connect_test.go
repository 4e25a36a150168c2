package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/rivet-export/rivet/plugins/mssql/internal/tdstest"
	"github.com/rivet-export/rivet/sdk"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

func TestConnectionSettings(t *testing.T) {
	for _, c := range []struct {
		given sdk.Connection
		want  string
	}{
		{sdk.Connection{URL: "mssql://u:p%40@db/shop"}, "u:p@ db:1433 shop verified"},
		{sdk.Connection{URL: "sqlserver://u:p@localhost:14330?Database=a+b"}, "u:p localhost:14330 a b plain"},
		{sdk.Connection{URL: "sqlserver://u:p@db/EXPRESS?database=shop"}, `u:p db\EXPRESS shop verified`},
		{sdk.Connection{URL: "sqlserver://u:p@[::1]/shop"}, "u:p [::1]:1433 shop plain"},
		{sdk.Connection{URL: "sqlserver://u:p@db/shop?encrypt=disable"}, "u:p db:1433 shop plain"},
		{sdk.Connection{URL: "sqlserver://u:p@db/shop?encrypt=false"}, "u:p db:1433 shop login-only"},
		{sdk.Connection{URL: "sqlserver://u:p@localhost/shop?TrustServerCertificate=true"}, "u:p localhost:1433 shop unverified"},
		{sdk.Connection{URL: "sqlserver://u:p@db/shop?encrypt=disable&trustservercertificate=true", TLSMode: "verify-full"}, "u:p db:1433 shop verified"},
		{sdk.Connection{URL: "sqlserver://u:p@db/shop?encrypt=true", TLSMode: "disable"}, "u:p db:1433 shop plain"},
		{sdk.Connection{URL: "sqlserver://u:p@db/shop?encrypt=strict", TLSMode: "verify-full"}, "u:p db:1433 shop strict"},
		{sdk.Connection{Host: "db", User: `corp\u`, Password: "p;/?#", Database: "a&b"}, `corp\u:p;/?# db:1433 a&b verified`},
		{sdk.Connection{Host: `db\EXPRESS`, User: "u", Database: "shop", TLSMode: "require"}, `u: db\EXPRESS shop unverified`},
		{sdk.Connection{Host: "::1", Port: 14330, User: "u", Database: "shop"}, "u: [::1]:14330 shop plain"},
	} {
		config := ct.Must(parseConfig(c.given))
		security := map[msdsn.Encryption]string{
			msdsn.EncryptionDisabled: "plain", msdsn.EncryptionOff: "login-only", msdsn.EncryptionRequired: "verified", msdsn.EncryptionStrict: "strict",
		}[config.Encryption]
		if config.TLSConfig != nil && config.TLSConfig.InsecureSkipVerify {
			security = "unverified"
		}
		if got := fmt.Sprintf("%s:%s %s %s %s", config.User, config.Password, addressOf(config), config.Database, security); got != c.want {
			t.Errorf("%+v gave %q, want %q", c.given, got, c.want)
		}
	}
	if !ct.Must(parseConfig(sdk.Connection{URL: "mssql://db/shop?ApplicationIntent=readonly"})).ReadOnlyIntent {
		t.Error("the application intent was ignored")
	}
}

func TestBadURLsKeepThePassword(t *testing.T) {
	for address, phrase := range map[string]string{
		"sqlserver://u:123/hunter2@db/shop":                 "malformed",
		"sqlserver://u:123?hunter2@db/shop":                 "malformed",
		"sqlserver://u:123#hunter2@db/shop":                 "malformed",
		"sqlserver://u:hunter2%zz@db/shop":                  "malformed",
		"sqlserver://db:1433;user=u;password=hunter2":       "malformed",
		"sqlserver://u:hunter2@db/shop?sslmode=true":        `unknown parameter "sslmode"`,
		"sqlserver://u:hunter2@db?database=a&Database=b":    "twice",
		"sqlserver://u:hunter2@db/shop?encrypt=maybe":       "invalid encrypt",
		"sqlserver://u:hunter2@db/shop?applicationintent=x": "ReadOnly",
	} {
		_, err := parseConfig(sdk.Connection{URL: address})
		if ct.FailsWith(t, err, fail.Permanent, phrase); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	}
}

func selfSigned(t *testing.T, host string) (config *tls.Config, caFile string) {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour)}
	der := ct.Must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	caFile = filepath.Join(t.TempDir(), "ca.crt")
	writeFile(caFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, MaxVersion: tls.VersionTLS12}, caFile
}

func writeFile(path, text string) { ct.Must(path, os.WriteFile(path, []byte(text), 0o600)) }

func TestTLSModes(t *testing.T) {
	offered, caFile := selfSigned(t, "localhost")
	for _, c := range []struct {
		offered                   *tls.Config
		host, mode, caFile, fails string
	}{
		{offered, "127.0.0.1", "", "", ""},
		{offered, "127.0.0.1", "require", "", ""},
		{offered, "127.0.0.1", "verify-ca", caFile, ""},
		{offered, "localhost", "verify-full", caFile, ""},
		{offered, "127.0.0.1", "verify-full", caFile, "ca_file"},
		{offered, "localhost", "verify-ca", "", "ca_file"},
		{nil, "127.0.0.1", "require", "", "turn on TLS"},
	} {
		server := tdstest.Start(t, tdstest.Script{TLS: c.offered})
		_, port, _ := net.SplitHostPort(server.Address)
		_, err := launch(t).Open(t.Context(), &pluginv1.Connection{
			Host: c.host, Port: uint32(ct.Must(strconv.Atoi(port))), User: tdstest.User, Password: tdstest.Password, Database: tdstest.Database,
			TlsMode: c.mode, TlsCaFile: c.caFile,
		}, nil, nil)
		if c.fails != "" {
			ct.FailsWith(t, err, fail.Permanent, c.fails)
		} else if err != nil || server.Requests()[0].Encrypted != (c.mode != "") {
			t.Errorf("the mode %q gave %v and %+v", c.mode, err, server.Requests())
		}
	}
}

func TestFailuresToConnect(t *testing.T) {
	plugin := launch(t)
	open := func(address string) error {
		_, err := plugin.Open(t.Context(), &pluginv1.Connection{Url: address}, nil, nil)
		return err
	}
	address := urlOf(tdstest.Start(t, tdstest.Script{}).Address).String()
	ct.FailsWith(t, open(address+"s"), fail.Permanent, "check the database's name")
	ct.FailsWith(t, open(strings.Replace(address, "s3cret", "wrong", 1)), fail.Permanent, "Login failed for user 'rivet'. (18456); check the user")

	silent := ct.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer silent.Close()
	ct.FailsWith(t, open(urlOf(silent.Addr().String()).String()+"?connection+timeout=1"), fail.Transient, "connection timeout")
}

func TestWarningsAndIsolation(t *testing.T) {
	for _, c := range []struct {
		script             tdstest.Script
		warning, isolation string
	}{
		{tdstest.Script{}, "", "SNAPSHOT"},
		{tdstest.Script{Multiplexed: true}, "Multiplexed", "SNAPSHOT"},
		{tdstest.Script{Edition: 5}, "AzureGateway", "SNAPSHOT"},
		{tdstest.Script{Edition: 8}, "AzureGateway", "SNAPSHOT"},
		{tdstest.Script{NoSnapshots: true}, "missed or read twice", "READ COMMITTED"},
		{tdstest.Script{NoSnapshots: true, StatementSnapshots: true}, "each read is consistent", "READ COMMITTED"},
	} {
		s := start(t, c.script, numbered(3))
		if got := s.Opened.Warnings; len(got) != min(len(c.warning), 1) || !strings.Contains(fmt.Sprint(got), c.warning) {
			t.Errorf("want the warning %q, got %q", c.warning, got)
		}
		if s.Opened.Identity != s.Address+"/shop" {
			t.Errorf("the identity is %q", s.Opened.Identity)
		}
		ct.Must(s.Count(t.Context(), s.Described(sdk.Query{Table: "items", LockTimeout: 1500 * time.Millisecond})))
		requests := s.Requests()
		if last := requests[len(requests)-2:]; last[0].SQL != "SET LOCK_TIMEOUT 1500" || last[1].Isolation != c.isolation {
			t.Errorf("want a lock timeout and %s, got %+v", c.isolation, last)
		}
	}
}

func TestProbe(t *testing.T) {
	s := start(t, tdstest.Script{LastVersion: 2000})
	probe := ct.Must(s.Probe(t.Context()))
	if _, offset := probe.Now.Zone(); offset != 7200 || probe.OldestWriter != 0 || probe.NewestWriter != 0 || *probe.Pressure != 42 {
		t.Errorf("with no writer, got %+v", probe)
	}
	s.Edit(func(script *tdstest.Script) { script.LowestActiveVersion, script.HidesCounters = 1990, true })
	before := len(s.Requests())
	for range 2 {
		if probe = ct.Must(s.Probe(t.Context())); probe.OldestWriter != 1990 || probe.NewestWriter != 2000 || probe.Pressure != nil {
			t.Errorf("with a writer and no counters, got %+v", probe)
		}
	}
	if asked := s.Requests()[before:]; len(asked) != 3 {
		t.Errorf("a denied counter was asked for again: %+v", asked)
	}
}
