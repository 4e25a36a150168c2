package config

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rivet-export/rivet/host/config/strictyaml"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

var (
	// Only a name in capitals is shown: anything else may be the secret itself, put there by mistake.
	variableName  = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
	passwordParam = regexp.MustCompile(`(?i)[?&;][\w-]*(?:password|pwd)=([^&]*)`)
)

func (b block) connection(k sourceKeys) *pluginv1.Connection {
	schemes := b.spec.GetSource().GetUrlSchemes()
	given := b.present(strictyaml.KeysOf[connectionKeys]()...)
	if len(schemes) == 0 && (!b.offline || len(given) == 0) {
		if len(given) > 0 {
			b.refuse(given[0], "the %s source takes no connection", k.Type).WithRemedy("remove %s", strings.Join(given, ", "))
		}
		return nil
	}
	b.atMostOne("url", "url_env", "url_file")
	b.atMostOne("password", "password_env")
	urls := b.present("url", "url_env", "url_file")
	fields := b.present("host", "port", "user", "password", "password_env", "database")
	c := &pluginv1.Connection{}
	switch {
	case len(urls) > 0 && len(fields) > 0:
		b.refuse(fields[0], "%s and %s exclude each other", urls[0], fields[0]).
			WithRemedy("give either a URL, or host, user and database")
	case len(urls) > 0:
		c.Url = b.url(urls[0], k.connectionKeys, schemes)
	case len(fields) > 0:
		b.fields(c, k.connectionKeys)
	case !b.offline:
		b.refuse("", "source has no connection").WithRemedy("add url, url_env or url_file, or host, user and database")
	}
	if k.TLS != nil {
		c.TlsMode, c.TlsCaFile = b.tlsMode(*k.TLS), b.caFile(k.TLS.CAFile)
	}
	return c
}

func (b block) url(key string, k connectionKeys, schemes []string) string {
	address := k.URL
	switch key {
	case "url_env":
		address = b.fromEnvironment(key, k.URLEnv)
	case "url_file":
		var err error
		if address, err = readText(os.Open, b.absolute(k.URLFile)); err != nil && !b.offline {
			name := b.absolute(k.URLFile)
			if strings.ContainsAny(k.URLFile, "@=") || strings.Contains(k.URLFile, "://") {
				name = "the file"
			}
			b.refuse(key, "url_file: cannot read %s: %w", name, err).WithRemedy("give the path of a file that holds the URL")
		}
	}
	address = strings.TrimSpace(address)
	if b.offline {
		return address
	}
	scheme, rest, found := strings.Cut(address, ":")
	scheme = strings.ToLower(scheme)
	switch {
	case address == "":
		b.refuse(key, "the URL from %s is empty", key).WithRemedy("put the database's URL there")
	case strings.ContainsFunc(address, unicode.IsControl):
		b.refuse(key, "the URL from %s has several lines, or a control character", key).WithRemedy("keep only the URL")
	case !found || !slices.Contains(schemes, scheme):
		b.refuse(key, "the URL from %s has no scheme that this source takes", key).
			WithRemedy("start it with %s://, or change source.type", strings.Join(schemes, ":// or "))
	}
	return scheme + ":" + rest
}

func (b block) fields(c *pluginv1.Connection, k connectionKeys) {
	for _, key := range []string{"host", "user", "database"} {
		if !b.has(key) && !b.offline {
			b.refuse(key, "source has no %s", key).WithRemedy("without a URL, set host, user and database")
		}
	}
	if strings.Contains(k.Host, "://") {
		b.refuse("host", "host holds a URL").WithRemedy("use the key url, or give only the host's name")
	}
	c.Host, c.Port, c.User, c.Password, c.Database = k.Host, uint32(k.Port), k.User, k.Password, k.Database
	if k.PasswordEnv != "" {
		c.Password = b.fromEnvironment("password_env", k.PasswordEnv)
	}
}

func (b block) fromEnvironment(key, name string) string {
	value, ok := os.LookupEnv(name)
	switch {
	case ok || b.offline:
	case variableName.MatchString(name):
		b.refuse(key, "%s: the environment variable %s is not set", key, name).WithRemedy("export it before running Rivet")
	default:
		b.refuse(key, "%s: no environment variable has this name", key).
			WithRemedy("give the name of an exported variable, not its value")
	}
	return value
}

func (b block) tlsMode(k tlsKeys) string {
	mode, relaxedBy := "verify-full", ""
	if k.AcceptInvalidCerts {
		mode, relaxedBy = "require", "tls.accept_invalid_certs"
	} else if k.AcceptInvalidHostnames {
		mode, relaxedBy = "verify-ca", "tls.accept_invalid_hostnames"
	}
	if k.Mode != "" {
		if relaxedBy != "" && k.Mode != "disable" {
			b.refuse(relaxedBy, "%s and tls.mode exclude each other", relaxedBy).WithRemedy("remove it; mode: %s does the same", mode)
		}
		mode = k.Mode
	}
	if mode == "disable" || mode == "require" {
		b.warnIdle("when certificates are not verified", "tls.ca_file")
	}
	return mode
}

func (b block) caFile(path string) string {
	if path == "" {
		return ""
	}
	path = b.absolute(path)
	if !b.offline {
		if _, err := readText(os.Open, path); err != nil {
			b.refuse("tls.ca_file", "tls.ca_file: cannot read %s: %w", path, err).WithRemedy("give the path of a PEM file")
		}
	}
	return path
}

// urlSecrets are the passwords in address, as written and decoded. It does not use url.Parse,
// because a driver quotes a URL in its error just when the URL does not parse.
func urlSecrets(address string) (secrets []string) {
	var written []string
	if _, rest, ok := strings.Cut(address, "://"); ok {
		authority := rest
		if end := strings.IndexAny(rest, "/?#"); end >= 0 {
			authority = rest[:end]
		}
		// The whole of rest counts too, in case the password holds a / ? or # that is not escaped.
		for _, text := range []string{authority, rest} {
			if at := strings.LastIndexByte(text, '@'); at >= 0 {
				_, password, _ := strings.Cut(text[:at], ":")
				written = append(written, password)
			}
		}
	}
	for _, match := range passwordParam.FindAllStringSubmatch(address, -1) {
		beforeSemicolon, _, _ := strings.Cut(match[1], ";")
		written = append(written, match[1], beforeSemicolon)
	}
	for _, secret := range written {
		// A secret that does not decode gives empty text, which the caller drops.
		asPath, _ := url.PathUnescape(secret)
		asQuery, _ := url.QueryUnescape(secret)
		secrets = append(secrets, secret, asPath, asQuery)
	}
	return secrets
}
