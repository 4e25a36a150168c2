package sdk

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDefaultTLSMode(t *testing.T) {
	for host, want := range map[string]string{
		"127.0.0.2": "disable", "::1": "disable", "LOCALHOST": "disable", "/run/db": "disable",
		"192.0.2.1": "verify-full", "localhost.example.com": "verify-full", "": "verify-full",
	} {
		if got := DefaultTLSMode(host); got != want {
			t.Errorf("%q: got %s, want %s", host, got, want)
		}
	}
}

func TestTLSConfig(t *testing.T) {
	server := httptest.NewUnstartedServer(nil)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	if err := os.WriteFile(ca, []byte("\uFEFF"+strings.ReplaceAll(certificate, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ mode, ca, host, want string }{
		{"require", "", "other", ""},
		{"verify-ca", ca, "other", ""},
		{"verify-ca", "", "127.0.0.1", "certificate"},
		{"verify-full", ca, "127.0.0.1", ""},
		{"verify-full", ca, "other", "not other"},
		{"verify-full", "", "127.0.0.1", "certificate"},
		{"verify-full", ca + "x", "", "cannot read the CA file"},
		{"verify-full", os.DevNull, "", "holds no PEM certificate"},
	} {
		config, err := TLSConfig(c.mode, c.ca, c.host)
		if err == nil {
			var conn *tls.Conn
			if conn, err = tls.Dial("tcp", server.Listener.Addr().String(), config); err == nil {
				conn.Close()
			}
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if config, err := TLSConfig("disable", "", ""); config != nil || err != nil {
		t.Errorf("disable: got %v, %v", config, err)
	}
}
