package mirror

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/host/plugins/release"
	"github.com/rivet-export/rivet/sdk/fail"
)

var id = release.ID{Name: "x", Version: "1.0.0", Platform: "linux_amd64"}

func publish(t *testing.T, dir, content string) (string, error) {
	path := filepath.Join(t.TempDir(), binary)
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
	return Publish(t.Context(), dir, id, path)
}

func folder(t *testing.T) string {
	dir := t.TempDir()
	if _, err := publish(t, dir, "program"); err != nil {
		t.Fatal(err)
	}
	return dir
}

func fetch(t *testing.T, location string) error {
	m, err := Open(location, "")
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if _, err = m.Fetch(t.Context(), id, &out); err == nil && out.String() != "program" {
		t.Errorf("fetched %q", out.String())
	}
	return err
}

func TestAReleaseNeverChanges(t *testing.T) {
	dir := folder(t)
	if _, err := publish(t, dir, "program"); err != nil {
		t.Errorf("the same binary again: %v", err)
	}
	if _, err := publish(t, dir, "another"); fail.ClassOf(err) != fail.Refused {
		t.Errorf("another binary: %v", err)
	}
	if err := fetch(t, dir); err != nil {
		t.Error(err)
	}
}

func TestChecksumFiles(t *testing.T) {
	dir := folder(t)
	path := filepath.Join(dir, archiveName(id)+checksumSuffix)
	written, _ := os.ReadFile(path)
	for text, want := range map[string]string{
		"\uFEFF" + strings.ToUpper(string(written[:64])) + "\r\n": "",
		strings.Repeat("0", 64):                                   "does not match",
		"<html>":                                                  "does not start with a SHA-256",
		"":                                                        "does not start with a SHA-256",
	} {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		if err := fetch(t, dir); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestOpenRefusesWithoutRepeatingSecrets(t *testing.T) {
	for _, location := range []string{
		"http://u:SECRET@mirror.invalid/", "http://localhost.invalid/?SECRET", "ftp://u:SECRET@localhost/", "file:///SECRET",
		"https://u:SECRET%zz@mirror.invalid/", "https://u:1/SECRET@mirror.invalid/", "https://u:1?SECRET@mirror.invalid/",
		"https://u:1#SECRET@mirror.invalid/", "u:SECRET@mirror.invalid/plugins", "https:/u:SECRET@mirror.invalid/",
	} {
		if _, err := Open(location, ""); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: %v", location, err)
		}
	}
}

func TestHTTP(t *testing.T) {
	files := http.FileServer(http.Dir(folder(t)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		behaviour, file, _ := strings.Cut(r.URL.Path[1:], "/")
		if user, password, _ := r.BasicAuth(); user != "SECRET1" || password != "SECRET2" || r.URL.RawQuery != "sig=SECRET3" || r.Referer() != "" {
			behaviour = "unauthorized"
		}
		switch behaviour {
		case "unauthorized":
			w.WriteHeader(http.StatusUnauthorized)
		case "busy":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "missing":
			http.NotFound(w, r)
		case "moved":
			http.Redirect(w, r, "/fine/"+file+"?"+r.URL.RawQuery, http.StatusFound)
		case "loop":
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		case "garbled":
			w.Header().Set("Location", "/%zz?"+r.URL.RawQuery)
			w.WriteHeader(http.StatusFound)
		case "cut":
			w.Header().Set("Content-Length", "999")
			_, _ = io.WriteString(w, "a")
		default:
			r.URL.Path = "/" + file
			files.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	for behaviour, want := range map[string]fail.Class{
		"fine": 0, "moved": 0, "busy": fail.Transient, "cut": fail.Transient, "garbled": fail.Transient,
		"unauthorized": fail.Permanent, "missing": fail.Permanent, "loop": fail.Permanent,
	} {
		err := fetch(t, "http://SECRET1:SECRET2@"+server.Listener.Addr().String()+"/"+behaviour+"?sig=SECRET3")
		if fail.ClassOf(err) != want || err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got class %d, want %d: %v", behaviour, fail.ClassOf(err), want, err)
		}
	}
}

func TestRedirectsNeverDowngrade(t *testing.T) {
	request := func(address string) *http.Request {
		u, _ := url.Parse(address)
		return &http.Request{URL: u}
	}
	for hop, ok := range map[[2]string]bool{
		{"https://a.invalid", "https://b.invalid"}: true,
		{"http://localhost", "https://b.invalid"}:  true,
		{"http://localhost", "http://[::1]:1"}:     true,
		{"https://a.invalid", "http://a.invalid"}:  false,
		{"https://a.invalid", "http://127.0.0.1"}:  false,
		{"http://localhost", "http://b.invalid"}:   false,
	} {
		if err := checkRedirect(request(hop[1]), []*http.Request{request(hop[0])}); (err == nil) != ok {
			t.Errorf("%v: %v", hop, err)
		}
	}
}
