package main

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/fail"
)

const defaultPort = 1433

// tlsParameters each ask for encryption.
var tlsParameters = []string{msdsn.TrustServerCertificate, msdsn.Certificate, msdsn.HostNameInCertificate, msdsn.TLSMin}

// urlParameters leaves out those that would change values, print them or alter the login.
// The driver would ignore a misspelt one.
var urlParameters = append([]string{
	msdsn.Database, msdsn.AppName, msdsn.ApplicationIntent, msdsn.ConnectionTimeout, msdsn.KeepAlive, msdsn.PacketSize,
	msdsn.FailoverPartner, msdsn.FailOverPort, msdsn.MultiSubnetFailover, msdsn.WorkstationID, msdsn.Encrypt,
}, tlsParameters...)

var defaultParameters = map[string]string{msdsn.AppName: "rivet", msdsn.ConnectionTimeout: "15", msdsn.PacketSize: "32767"}

// errBadURL gives no detail, because any part of a misread URL may be the password.
var errBadURL = fail.Permanent.Errorf("the SQL Server URL is malformed").
	WithRemedy("write sqlserver://user:password@host:1433/database, and percent-encode any of @ / ? # %% \\ ; or a space in its parts")

func parseConfig(c sdk.Connection) (config msdsn.Config, err error) {
	u, params := urlOfFields(c), url.Values{}
	if c.URL == "" {
		params.Set(msdsn.Database, c.Database)
	} else if u, params, err = parseURL(c.URL); err != nil {
		return config, err
	}
	for name, value := range defaultParameters {
		params.Set(name, cmp.Or(params.Get(name), value))
	}
	if !params.Has(msdsn.Encrypt) || c.TLSMode != "" && !strings.EqualFold(params.Get(msdsn.Encrypt), "strict") {
		params.Set(msdsn.Encrypt, "true")
		if c.TLSMode == "" && !slices.ContainsFunc(tlsParameters, params.Has) {
			c.TLSMode = sdk.DefaultTLSMode(u.Hostname())
		}
	}
	u.Scheme, u.RawQuery = "sqlserver", params.Encode()
	if config, err = msdsn.Parse(u.String()); err != nil {
		return config, fail.Permanent.Errorf("the SQL Server connection settings are wrong: %w", err).WithRemedy("check the source block")
	}
	// With no port, the driver leaves an IPv6 address in its brackets.
	config.Host = strings.Trim(config.Host, "[]")
	if config.Port == 0 && config.Instance == "" {
		config.Port = defaultPort
	}
	return config, applyTLSMode(&config, c)
}

func urlOfFields(c sdk.Connection) *url.URL {
	host, instance, _ := strings.Cut(c.Host, `\`)
	u := &url.URL{User: url.UserPassword(c.User, c.Password), Host: net.JoinHostPort(host, strconv.Itoa(c.Port))}
	if instance != "" {
		u.Path = "/" + instance
	}
	return u
}

// parseURL takes the path for the database, unless a parameter names that. Then the path is
// an instance, as in the driver's own URLs.
func parseURL(text string) (*url.URL, url.Values, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return nil, nil, errBadURL
	}
	written, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, nil, errBadURL
	}
	params := url.Values{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		known := strings.ToLower(name)
		if !slices.Contains(urlParameters, known) {
			return nil, nil, fail.Permanent.Errorf("the SQL Server URL has the unknown parameter %q", name).
				WithRemedy("use only: %s", strings.Join(urlParameters, ", "))
		}
		if params[known] = append(params[known], written[name]...); len(params[known]) > 1 {
			return nil, nil, fail.Permanent.Errorf("the SQL Server URL has the parameter %q twice", known).WithRemedy("keep one")
		}
	}
	switch intent := params.Get(msdsn.ApplicationIntent); {
	case strings.EqualFold(intent, "ReadOnly"):
		params.Set(msdsn.ApplicationIntent, "ReadOnly") // the one spelling that the driver acts on
	case intent != "" && !strings.EqualFold(intent, "ReadWrite"):
		return nil, nil, fail.Permanent.Errorf("the SQL Server URL has the application intent %q", intent).WithRemedy("use ReadOnly or ReadWrite")
	}
	if !params.Has(msdsn.Database) {
		params.Set(msdsn.Database, strings.TrimPrefix(u.Path, "/"))
		u.Path, u.RawPath = "", ""
	}
	return u, params, nil
}

func applyTLSMode(config *msdsn.Config, c sdk.Connection) error {
	switch c.TLSMode {
	case "":
		return nil
	case "disable":
		config.Encryption, config.TLSConfig = msdsn.EncryptionDisabled, nil
		return nil
	}
	parameters := config.Parameters
	trust, err := sdk.TLSConfig(c.TLSMode, cmp.Or(c.CAFile, parameters[msdsn.Certificate]), cmp.Or(parameters[msdsn.HostNameInCertificate], config.Host))
	if err == nil {
		trust.MinVersion, trust.DynamicRecordSizingDisabled = config.TLSConfig.MinVersion, true
		config.TLSConfig = trust
	}
	return err
}

func addressOf(config msdsn.Config) string {
	if config.Port == 0 {
		return config.Host + `\` + config.Instance
	}
	return net.JoinHostPort(config.Host, strconv.FormatUint(config.Port, 10))
}
