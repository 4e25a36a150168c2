package main

import (
	"net"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/dns"

	"github.com/rivet-export/rivet/sdk"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

func TestWhoDecidesTLS(t *testing.T) {
	for _, c := range []struct{ url, mode, want string }{
		{"127.0.0.1/d", "", "plain"},
		{"localhost:1,[::1],[::1]:2/d", "", "plain"},
		{"%2Ftmp%2Fmongodb.sock/d", "", "plain"},
		{"db.example/d", "", "verified"},
		{"localhost,db.example/d", "", "verified"},
		{"db.example/d?tls=false", "", "plain"},
		{"localhost/d?ssl=true", "", "verified"},
		{"db.example/d?tlsInsecure=true", "", "verified"},
		{"db.example/d?tls=true&tlsInsecure=true", "", "unverified"},
		{"db.example/d?tls=true&tlsInsecure=true", "verify-full", "verified"},
		{"db.example/d?tls=true", "disable", "plain"},
		{"db.example/d?tls=false", "require", "unverified"},
	} {
		got := "plain"
		if config := ct.Must(parseTarget(sdk.Connection{URL: "mongodb://" + c.url, TLSMode: c.mode})).options.TLSConfig; config != nil {
			got = map[bool]string{false: "verified", true: "unverified"}[config.InsecureSkipVerify]
		}
		ct.Equal(t, c.url+" "+c.mode, got, c.want)
	}
}

func TestSRV(t *testing.T) {
	saved := *dns.DefaultResolver
	t.Cleanup(func() { *dns.DefaultResolver = saved })
	dns.DefaultResolver.LookupTXT = func(string) ([]string, error) { return []string{"authSource=admin"}, nil }
	dns.DefaultResolver.LookupSRV = func(_, _, name string) (string, []*net.SRV, error) {
		if name != "cluster.db.example" {
			return "", nil, &net.DNSError{Name: name, Err: "no such host"}
		}
		return "", []*net.SRV{{Target: "a.db.example.", Port: 1}}, nil
	}
	got := ct.Must(parseTarget(sdk.Connection{URL: "mongodb+srv://u:p@cluster.db.example/shop"}))
	ct.Equal(t, "target", []any{got.address, got.database, got.options.Hosts, got.options.Auth.AuthSource, got.options.TLSConfig.InsecureSkipVerify},
		[]any{"cluster.db.example", "shop", []string{"a.db.example:1"}, "admin", false})
	_, err := parseTarget(sdk.Connection{URL: "mongodb+srv://other.db.example/shop"})
	ct.FailsWith(t, err, fail.Transient, "no such host")
}

func TestBadURLsKeepTheirSecrets(t *testing.T) {
	for _, rest := range []string{
		"u:hun/ter2@h/d", "u:hun@ter2@h/d", "u:p@hun/ter2@h/d", "u:p@h/?hunter2@h/d", "u:p@hun?ter2@h/d", "u:hun%ter2@h/d", "u:hun:ter2@h/d", "u:hunter2/d", "u:hunter2@h",
	} {
		_, err := parseTarget(sdk.Connection{URL: "mongodb://" + rest})
		if ct.FailsWith(t, err, fail.Permanent, "URL"); err != nil && strings.Contains(err.Error(), "ter2") {
			t.Errorf("the password is in %v", err)
		}
	}
}

func TestTLS(t *testing.T) {
	address, ca := ct.Need(t, "RIVET_TEST_MONGO_URL")+"&directConnection=true", ct.Need(t, "RIVET_TEST_MONGO_CA")
	byName := strings.Replace(address, "127.0.0.1", "localhost", 1)
	for _, c := range []*pluginv1.Connection{
		{Url: address, TlsMode: "require"},
		{Url: address, TlsMode: "verify-ca", TlsCaFile: ca},
		{Url: address + "&tlsCAFile=" + ca, TlsMode: "verify-ca"},
		{Url: byName, TlsMode: "verify-full", TlsCaFile: ca},
		{Url: byName + "&tls=true&tlsCAFile=" + ca},
	} {
		err := launch(t).TryConnect(c, "")
		ct.Equal(t, c.GetTlsMode(), err, nil)
	}
	const soon = "&serverSelectionTimeoutMS=1000"
	for _, c := range []*pluginv1.Connection{{Url: address + soon, TlsMode: "verify-ca"}, {Url: address + soon, TlsMode: "verify-full", TlsCaFile: ca}} {
		err := launch(t).TryConnect(c, "")
		ct.FailsWith(t, err, fail.Permanent, "source.tls.ca_file")
	}
}

func TestUsersAndGrants(t *testing.T) {
	d := newDatabase(t, "")
	d.fill("c", 2, 0)
	d.fill("other", 1, 0)
	const password = "p@ss:/?#% +é"
	d.command("createRole", "finder", "roles", bson.A{}, "privileges", bson.A{doc("resource", doc("db", d.db.Name(), "collection", "c"), "actions", bson.A{"find"})})
	d.command("createUser", "me@work", "pwd", password, "roles", bson.A{"finder"})
	t.Cleanup(func() {
		d.command("dropUser", "me@work")
		d.command("dropRole", "finder")
	})
	fields := &pluginv1.Connection{Host: d.url.Hostname(), Port: uint32(ct.Must(strconv.Atoi(d.url.Port()))), User: "me@work", Password: password, Database: d.db.Name()}
	d.Subject = launch(t)
	err := d.TryConnect(fields, `{"page_size": 1, "read_concern": "snapshot"}`)
	ct.Equal(t, "opened", []any{d.Opened.Identity, err}, []any{d.url.Host + "/" + d.db.Name(), nil})
	ct.Equal(t, "with only find", d.Rows(d.Table("c"), sdk.Text(idColumn)), []string{"0", "1"})
	_, err = d.Describe(t.Context(), sdk.Query{Table: "other"})
	ct.FailsWith(t, err, fail.Permanent, "that this user can see")

	fields.Password = "wrong"
	err = launch(t).TryConnect(fields, "")
	ct.FailsWith(t, err, fail.Permanent, "authSource")

	d.reopen((&url.URL{Scheme: "mongodb", Host: d.url.Host, Path: d.url.Path}).String(), "")
	_, err = d.Describe(t.Context(), sdk.Query{Table: "c"})
	ct.FailsWith(t, err, fail.Permanent, "role `read`")
}

func TestBadSettings(t *testing.T) {
	for settings, want := range map[string]string{`{"resume": true}`: "needs page_size", `{"page_size": -1}`: "negative"} {
		err := launch(t).TryConnect(&pluginv1.Connection{Url: "mongodb://" + ct.ClosedPort() + "/d"}, settings)
		ct.FailsWith(t, err, fail.Permanent, want)
	}
}
