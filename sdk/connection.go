package sdk

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"os"
	"strings"

	"github.com/rivet-export/rivet/sdk/fail"
)

// Connection is the source block of the config: either URL, or the five fields after it.
type Connection struct {
	URL                            string
	Host, User, Password, Database string
	// Port is 0 for the engine's default.
	Port int
	// TLSMode is disable, require, verify-ca or verify-full. It is empty when the
	// config has no tls block: then the URL decides, or else DefaultTLSMode.
	TLSMode, CAFile string
	// Env holds those of the declared environment variables that are set.
	Env map[string]string
}

// DefaultTLSMode is disable for a loopback host or a Unix socket, and verify-full for any other.
func DefaultTLSMode(host string) string {
	address, _ := netip.ParseAddr(host)
	if address.IsLoopback() || strings.EqualFold(host, "localhost") || strings.HasPrefix(host, "/") {
		return "disable"
	}
	return "verify-full"
}

// TLSConfig is the client configuration for a TLS mode, and nil for disable.
// With no caFile it trusts the system's roots.
func TLSConfig(mode, caFile, host string) (*tls.Config, error) {
	if mode == "disable" {
		return nil, nil
	}
	config := &tls.Config{ServerName: host, InsecureSkipVerify: mode == "require" || mode == "verify-ca"}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fail.Permanent.Errorf("cannot read the CA file: %w", err).WithRemedy("check source.tls.ca_file")
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\uFEFF"))) {
			return nil, fail.Permanent.Errorf("%s holds no PEM certificate", caFile).WithRemedy("check source.tls.ca_file")
		}
	}
	if mode == "verify-ca" {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return config, nil
}
