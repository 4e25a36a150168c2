package main

import (
	"context"
	"database/sql"
	"io"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/sqlslice"
)

// source is one server, and the database that unqualified names are in.
type source struct {
	config *mysql.Config
	db     *sql.DB

	// The rest is what Open found out.
	mariaDB bool
	proxy   proxy
	// sqlMode is set on every session, so dialect stays true to it.
	sqlMode string
	dialect *sqlslice.Dialect
}

var _ interface {
	sdk.Source
	sdk.Opener
	sdk.Seeker
	sdk.Counter
	sdk.Prober
	io.Closer
} = (*source)(nil)

func (s *source) Open(ctx context.Context, c sdk.Connection) (opened sdk.Opened, err error) {
	_ = s.Close() // of an Open that failed
	if s.config, err = parseConfig(c); err != nil {
		return opened, err
	}
	connector, err := mysql.NewConnector(s.config)
	if err != nil {
		return opened, err
	}
	s.db = sql.OpenDB(connector)
	const mostIdle = 256
	s.db.SetMaxIdleConns(mostIdle)
	err = s.withConn(ctx, func(conn *sql.Conn) error {
		var version, sqlMode string
		if err := conn.QueryRowContext(ctx, "SELECT VERSION(), @@sql_mode").Scan(&version, &sqlMode); err != nil {
			return err
		}
		// That mode would turn a key of '' into NULL.
		modes := slices.DeleteFunc(strings.Split(sqlMode, ","), func(mode string) bool { return mode == "EMPTY_STRING_IS_NULL" })
		s.mariaDB, s.sqlMode, s.dialect = strings.Contains(version, "MariaDB"), strings.Join(modes, ","), newDialect(modes)
		s.proxy = detectProxy(func(query string) (answer string, err error) {
			err = conn.QueryRowContext(ctx, query).Scan(&answer)
			return answer, err
		})
		return ctx.Err()
	})
	return sdk.Opened{Identity: s.config.Addr + "/" + s.config.DBName, Warnings: s.proxy.warnings()}, err
}

func (s *source) Close() error {
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}
