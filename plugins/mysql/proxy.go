package main

import "strings"

// proxy is what stands between us and the server.
type proxy string

const (
	direct      proxy = ""
	proxySQL    proxy = "ProxySQL"
	maxScale    proxy = "MaxScale"
	multiplexed proxy = "a proxy that multiplexes connections"
)

// detectProxy runs its queries on one connection, outside any transaction.
func detectProxy(ask func(query string) (string, error)) proxy {
	if _, err := ask("PROXYSQL INTERNAL SESSION"); err == nil {
		return proxySQL
	}
	// ProxySQL answers this spelling itself.
	banner, _ := ask("select @@version_comment limit 1")
	for _, p := range []proxy{proxySQL, maxScale} {
		if strings.Contains(strings.ToLower(banner), strings.ToLower(string(p))) {
			return p
		}
	}
	if _, err := ask("SELECT @@proxy_version"); err == nil {
		return proxySQL
	}
	first, firstErr := ask("SELECT CONNECTION_ID()")
	second, secondErr := ask("SELECT CONNECTION_ID()")
	if firstErr == nil && secondErr == nil && first != second {
		return multiplexed
	}
	return direct
}

func (p proxy) warnings() []string {
	if p == direct {
		return nil
	}
	return []string{"connected through " + string(p) + ": a read holds one of its server connections until it ends, " +
		"the proxy may buffer the rows or send reads to a replica that lags, and it is up to the proxy to stop a cancelled query"}
}
