package mirror

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/rivet-export/rivet/sdk/fail"
)

const (
	// answerTimeout limits each wait for a connection or for a response to begin.
	answerTimeout = 30 * time.Second
	maxRedirects  = 10
)

// openURL never repeats location in an error: it may hold a password or a signed query.
func openURL(location string) (*Mirror, error) {
	base, err := url.Parse(location)
	// A password with a bare /, ? or # is taken for the host and what follows it.
	if err != nil || base.Host == "" || base.Fragment != "" || strings.Contains(base.EscapedPath()+base.RawQuery, "@") {
		return nil, fail.Permanent.Errorf("the mirror is not a valid URL").
			WithRemedy("write https://HOST/PATH or a folder's path, and percent-encode any / ? # @ %% in a password")
	}
	if !allowed(base) {
		return nil, fail.Permanent.Errorf("the mirror's URL does not start with https://").WithCode(codeInsecure).
			WithRemedy("use HTTPS or a folder's path; http:// is only for localhost and loopback addresses")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// Some servers label a .gz file as compressed in transit, and its checksum is of those bytes.
	transport.DisableCompression, transport.ResponseHeaderTimeout = true, answerTimeout
	client := &http.Client{Transport: transport, CheckRedirect: checkRedirect}
	public := url.URL{Scheme: base.Scheme, Host: base.Host, Path: base.Path}
	return &Mirror{name: public.String(), open: func(ctx context.Context, file string) (io.ReadCloser, error) {
		return get(ctx, client, base.JoinPath(file))
	}}, nil
}

const codeInsecure = "RIVET_PLUGIN_MIRROR_INSECURE"

func allowed(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	return u.Scheme == "https" || u.Scheme == "http" && (address.IsLoopback() || u.Hostname() == "localhost")
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	// It would hand the mirror's query to the next server.
	next.Header.Del("Referer")
	switch {
	case len(earlier) > maxRedirects:
		return fail.Permanent.Errorf("it redirects more than %d times", maxRedirects).WithRemedy("use the mirror's final address")
	case !allowed(next.URL), earlier[len(earlier)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return fail.Permanent.Errorf("it redirects to an address without HTTPS").WithCode(codeInsecure).WithRemedy("use another mirror")
	}
	return nil
}

func get(ctx context.Context, client *http.Client, u *url.URL) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	response, err := client.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, fail.Permanent.Errorf("%w", withoutURL(err)).WithRemedy("add its authority to the system's certificates, or on Linux to SSL_CERT_FILE")
	}
	if err != nil {
		return nil, withoutURL(err)
	}
	status := response.StatusCode
	if status == http.StatusOK {
		return response.Body, nil
	}
	response.Body.Close()
	class, remedy := fail.Permanent, "check the mirror's address and credentials"
	switch {
	case status == http.StatusNotFound:
		return nil, fs.ErrNotExist
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		class, remedy = fail.Transient, "try again later"
	}
	return nil, class.Errorf("it answered %d %s", status, http.StatusText(status)).WithRemedy("%s", remedy)
}

func withoutURL(err error) error {
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	// net/http quotes this header, which can repeat our query.
	if strings.Contains(err.Error(), "Location header") {
		return errors.New("it redirects to an invalid address")
	}
	return err
}
