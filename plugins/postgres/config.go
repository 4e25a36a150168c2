package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/fail"
)

var environment = []string{
	"HOME", "APPDATA", "PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "PGPASSWORD", "PGPASSFILE", "PGSERVICE", "PGSERVICEFILE",
	"PGOPTIONS", "PGAPPNAME", "PGCONNECT_TIMEOUT", "PGTARGETSESSIONATTRS", "PGCHANNELBINDING", "PGREQUIREAUTH",
	"PGSSLMODE", "PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY", "PGSSLPASSWORD", "PGSSLCERTMODE", "PGSSLSNI", "PGSSLNEGOTIATION",
}

// defaults yield to the user's variables, as those do to the URL.
var defaults = map[string]string{"PGAPPNAME": "rivet", "PGCONNECT_TIMEOUT": "15"}

func parseConfig(c sdk.Connection) (*pgconn.Config, error) {
	config, err := parseWithDefaultTLS(c, "verify-full")
	if err != nil {
		return nil, err
	}
	// pgconn does not tell whether anything named an sslmode, except by ignoring the default.
	plain, err := parseWithDefaultTLS(c, "disable")
	if err != nil {
		return nil, err
	}
	modeGiven := slices.ContainsFunc(targets(plain), func(t target) bool { return *t.tls != nil })
	for _, t := range targets(config) {
		switch {
		case strings.Contains(t.host, "@"):
			return nil, errBadURL
		case !modeGiven && sdk.DefaultTLSMode(t.host) == "disable":
			*t.tls = nil
		case *t.tls != nil && c.CAFile != "":
			trust, err := sdk.TLSConfig(c.TLSMode, c.CAFile, t.host)
			if err != nil {
				return nil, err
			}
			// The rest stays pgconn's, which holds the client's certificate.
			(*t.tls).RootCAs = trust.RootCAs
		}
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

// target is one of the places that pgconn tries in turn.
type target struct {
	host string
	tls  **tls.Config
}

func targets(config *pgconn.Config) []target {
	all := []target{{config.Host, &config.TLSConfig}}
	for _, fallback := range config.Fallbacks {
		all = append(all, target{fallback.Host, &fallback.TLSConfig})
	}
	return all
}

// errBadURL gives no detail, because any part of a misread URL may be the password.
var errBadURL = fail.Permanent.Errorf("the PostgreSQL URL is malformed").
	WithRemedy("check its form, and percent-encode any of @ / ? # %% or a space in the user, password or database")

func parseWithDefaultTLS(c sdk.Connection, mode string) (*pgconn.Config, error) {
	// pgconn reads variables only from the process.
	for _, name := range environment {
		value := cmp.Or(c.Env[name], defaults[name])
		if name == "PGSSLMODE" {
			value = cmp.Or(value, mode)
		}
		err := os.Unsetenv(name)
		if value != "" {
			err = os.Setenv(name, value)
		}
		if err != nil {
			return nil, fail.Permanent.Errorf("cannot use the variable %s: %w", name, err)
		}
	}
	// A slash in a password would turn the rest of it into the database's name.
	_, rest, _ := strings.Cut(c.URL, "://")
	rest, _, _ = strings.Cut(rest, "?")
	if _, path, _ := strings.Cut(rest, "/"); strings.Contains(path, "@") {
		return nil, errBadURL
	}
	config, err := pgconn.ParseConfig(connectionString(c))
	if parse, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parse.ConnString = ""
		_, detail, _ := strings.Cut(parse.Error(), ": ")
		if strings.HasPrefix(detail, "failed to parse") {
			return nil, errBadURL
		}
		return nil, fail.Permanent.Errorf("the PostgreSQL connection settings are wrong: %s", detail).
			WithRemedy("check the source block and any PG* variables; special characters in a URL's password must be percent-encoded")
	}
	return config, err
}

// hasParameters looks for a question mark that is not part of a password.
var hasParameters = regexp.MustCompile(`://(?:[^/]*/.*\?|[^/]*\?[^@/]*(?:/|$))`)

// connectionString is a URL, in which a later parameter overrides an earlier one.
func connectionString(c sdk.Connection) string {
	text := c.URL
	add := func(key, value string) {
		if value == "" {
			return
		}
		if !hasParameters.MatchString(text) {
			text += "?"
		} else if !strings.HasSuffix(text, "?") && !strings.HasSuffix(text, "&") {
			text += "&"
		}
		text += key + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	}
	if text == "" {
		text = "postgresql:///"
		add("host", c.Host)
		add("port", strconv.Itoa(cmp.Or(c.Port, 5432)))
		add("user", c.User)
		add("password", c.Password)
		add("dbname", c.Database)
	}
	add("sslmode", c.TLSMode)
	return text
}
