package main

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/fail"
)

const (
	defaultPort = 27017
	// selectionWait replaces the driver's 30 s. The host's retries outlast an election.
	selectionWait = 5 * time.Second
)

// target is where to connect, and how.
type target struct {
	options *options.ClientOptions
	// address is the first host, or the SRV name.
	address, database string
}

func parseTarget(c sdk.Connection) (t target, err error) {
	uri := cmp.Or(c.URL, urlOf(c))
	// An @ after the hosts means that the password was cut in two, and any part may hold the rest of it.
	if beforeOptions, _, _ := strings.Cut(uri, "?"); strings.Count(beforeOptions, "@") > 1 {
		return t, badSettings(errors.New("the URL has more than one @"))
	}
	parsed, err := connstring.ParseAndValidate(uri)
	if err != nil {
		return t, badSettings(err)
	}
	if parsed.Database == "" {
		return t, fail.Permanent.Errorf("the MongoDB URL names no database").
			WithRemedy("put it after the hosts, like mongodb://host/shop; if the user is defined in admin, add ?authSource=admin")
	}
	t = target{address: parsed.RawHosts[0], database: parsed.Database}
	t.options = options.Client().SetAppName("rivet").SetServerSelectionTimeout(selectionWait).ApplyURI(uri)

	mode := c.TLSMode
	if mode == "" && !parsed.SSLSet && slices.ContainsFunc(parsed.Hosts, isRemote) {
		mode = "verify-full"
	}
	if mode == "" {
		return t, nil
	}
	// The driver fills in the name of each server that it dials.
	config, err := sdk.TLSConfig(mode, c.CAFile, "")
	if fromURL := t.options.TLSConfig; config != nil && fromURL != nil {
		config.Certificates, config.RootCAs = fromURL.Certificates, cmp.Or(config.RootCAs, fromURL.RootCAs)
	}
	t.options.SetTLSConfig(config)
	return t, err
}

func isRemote(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return sdk.DefaultTLSMode(strings.Trim(address, "[]")) != "disable"
}

func urlOf(c sdk.Connection) string {
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	address := net.JoinHostPort(c.Host, strconv.Itoa(cmp.Or(c.Port, defaultPort)))
	if strings.HasPrefix(c.Host, "/") {
		address = escape(c.Host)
	}
	return "mongodb://" + escape(c.User) + ":" + escape(c.Password) + "@" + address + "/" + escape(c.Database)
}

func badSettings(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fail.Transient.Errorf("cannot find the servers of the mongodb+srv URL: %w", lookup).WithRemedy("check the host's name, and DNS")
	}
	return fail.Permanent.Errorf("the MongoDB connection settings are wrong: %w", err).
		WithRemedy("check the source block, and percent-encode any of : / ? # [ ] @ %% in a URL's user or password")
}
