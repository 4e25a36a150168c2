package conformancetest

import (
	"crypto/rand"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/sdk/conformance"
)

// Need is the value of a variable that locates a test server. Without it the test is skipped, or fails if CI is true.
func Need(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" && os.Getenv("CI") == "true" {
		t.Fatalf("%s is not set", variable)
	} else if value == "" {
		t.Skipf("%s is not set; this test needs a server", variable)
	}
	return value
}

// UniqueName is a name for a database, a table or a user, which needs no quotes.
func UniqueName() string { return "t_" + strings.ToLower(rand.Text()) }

// ClosedPort is the address of a loopback port that was ours a moment ago.
func ClosedPort() string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// OnServer completes a fixture from a URL with a password: the source's URL, its secret,
// a source with the wrong password and one that cannot be reached.
func OnServer(server *url.URL, f conformance.Fixture) conformance.Fixture {
	password, _ := server.User.Password()
	rejected, unreachable := *server, *server
	rejected.User, unreachable.Host = url.UserPassword(server.User.Username(), "wrong-"+password), ClosedPort()
	f.Source.URL, f.Secrets = server.String(), append(f.Secrets, password)
	f.Rejected, f.Unreachable = &conformance.Source{URL: rejected.String()}, &conformance.Source{URL: unreachable.String()}
	return f
}
