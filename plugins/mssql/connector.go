package main

import (
	"context"
	"database/sql/driver"
	"net"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"
)

// connector limits a whole login to the connection timeout. Left to the driver, that timeout
// would apply to every later read too, and a context would not end the handshake.
type connector struct{ config msdsn.Config }

func (c connector) Driver() driver.Driver { return &mssql.Driver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	config := c.config
	if config.ConnTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, config.ConnTimeout)
		defer cancel()
	}
	config.ConnTimeout, config.DialTimeout, config.TLSConfig = 0, -1, config.TLSConfig.Clone()
	abandoned, abandon := context.WithCancel(context.Background())
	inTime := context.AfterFunc(ctx, abandon)
	login := mssql.NewConnectorConfig(config)
	login.Dialer = closingDialer{net.Dialer{KeepAlive: config.KeepAlive}, abandoned}
	conn, err := login.Connect(ctx)
	if !inTime() {
		err = ctx.Err()
	}
	if err != nil {
		return nil, classifyConnect(err, addressOf(config))
	}
	return conn, nil
}

// closingDialer closes its connections when abandoned ends.
type closingDialer struct {
	dialer    net.Dialer
	abandoned context.Context
}

func (d closingDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := d.dialer.DialContext(ctx, network, address)
	if err == nil {
		context.AfterFunc(d.abandoned, func() { _ = conn.Close() })
	}
	return conn, err
}
