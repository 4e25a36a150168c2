package main

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/socket"
)

// errBadURL gives no detail, because any part of a misread URL may be the password.
var errBadURL = fail.Permanent.Errorf("the MySQL URL is malformed").
	WithRemedy("write mysql://user:password@host:3306/database, and percent-encode any of @ / ? # %% or a space in the user, password or database")

// tlsModes maps the values of the URL's tls parameter.
var tlsModes = map[string]string{
	"true": "verify-full", "false": "disable", "skip-verify": "require",
	"verify-full": "verify-full", "verify-ca": "verify-ca", "require": "require", "disable": "disable",
}

func parseConfig(c sdk.Connection) (*mysql.Config, error) {
	config := mysql.NewConfig()
	config.Timeout, config.DialFunc, config.Logger = 15*time.Second, socket.Dial, &mysql.NopLogger{}
	config.ConnectionAttributes = "program_name:rivet"
	if c.URL != "" {
		parameters, err := splitURL(&c)
		if err != nil {
			return nil, err
		}
		for _, name := range slices.Sorted(maps.Keys(parameters)) {
			values := parameters[name]
			if err := applyParameter(name, values[len(values)-1], &c, config); err != nil {
				return nil, err
			}
		}
	}
	if c.Host == "" {
		return nil, errBadURL
	}
	config.User, config.Passwd, config.DBName = c.User, c.Password, c.Database
	config.Net, config.Addr = "tcp", net.JoinHostPort(c.Host, strconv.Itoa(cmp.Or(c.Port, 3306)))
	if strings.HasPrefix(c.Host, "/") {
		config.Net, config.Addr, c.Host = "unix", c.Host, "localhost"
	}
	var err error
	config.TLS, err = sdk.TLSConfig(cmp.Or(c.TLSMode, sdk.DefaultTLSMode(c.Host)), c.CAFile, c.Host)
	if err == nil && config.AllowCleartextPasswords && config.TLS == nil && config.Net == "tcp" {
		err = fail.Permanent.Errorf("allowCleartextPasswords would send the password unencrypted").WithRemedy("turn on TLS, or remove it from the URL")
	}
	return config, err
}

// splitURL fills in c's five fields.
func splitURL(c *sdk.Connection) (url.Values, error) {
	u, err := url.Parse(c.URL)
	// An @ after the host means that the password ended the host early.
	if err != nil || u.Scheme != "mysql" || strings.Contains(c.URL, "#") || strings.Contains(u.RawQuery+u.EscapedPath(), "@") {
		return nil, errBadURL
	}
	c.Host, c.User, c.Database = u.Hostname(), u.User.Username(), strings.TrimPrefix(u.Path, "/")
	c.Password, _ = u.User.Password()
	port, portErr := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16)
	parameters, err := url.ParseQuery(u.RawQuery)
	if c.Port = int(port); err != nil || portErr != nil {
		return nil, errBadURL
	}
	return parameters, nil
}

func applyParameter(name, value string, c *sdk.Connection, config *mysql.Config) error {
	var ok bool
	var allowed string
	switch name {
	case "tls":
		c.TLSMode, ok, allowed = cmp.Or(c.TLSMode, tlsModes[value]), tlsModes[value] != "", "one of "+strings.Join(slices.Sorted(maps.Keys(tlsModes)), ", ")
	case "socket":
		c.Host, ok, allowed = value, strings.HasPrefix(value, "/"), "an absolute path"
	case "connect_timeout":
		seconds, err := strconv.ParseUint(value, 10, 16)
		config.Timeout, ok, allowed = time.Duration(seconds)*time.Second, err == nil && seconds > 0, "a number of seconds above 0"
	case "allowCleartextPasswords":
		allow, err := strconv.ParseBool(value)
		config.AllowCleartextPasswords, ok, allowed = allow, err == nil, "true or false"
	case "charset":
		ok, allowed = value == "utf8mb4", "utf8mb4, to which the server converts all text"
	default:
		return fail.Permanent.Errorf("the MySQL URL has the unknown parameter %q", name).
			WithRemedy("remove it; the parameters are tls, socket, connect_timeout, allowCleartextPasswords and charset")
	}
	if !ok {
		return fail.Permanent.Errorf("the MySQL URL has a bad value for %s", name).WithRemedy("make it %s", allowed)
	}
	return nil
}
