package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/rivet-export/rivet/plugins/mysql/internal/wire"
	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/sqlslice"
	"github.com/rivet-export/rivet/sdk/sqlsource"
)

// session is one read-only transaction. InnoDB takes its snapshot at the first read,
// which is after any wait for a table's lock.
type session struct {
	sqlsource.Session
	conn *sql.Conn
	wire *wire.Conn
}

func (s *source) connect(ctx context.Context) (*sql.Conn, error) {
	limited, cancel := context.WithTimeout(ctx, s.config.Timeout)
	defer cancel()
	conn, err := s.db.Conn(limited)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), classifyConnect(err, s.config.Addr))
	}
	return conn, nil
}

// withConn runs work on a connection of its own, which is kept only if all went well.
func (s *source) withConn(ctx context.Context, work func(*sql.Conn) error) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = work(conn); err == nil {
		return nil
	}
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	return cmp.Or(ctx.Err(), classify(err))
}

func (s *source) inTransaction(ctx context.Context, q sdk.Query, work func(*session) error) error {
	return s.withConn(ctx, func(conn *sql.Conn) (err error) {
		c := &session{conn: conn, Session: sqlsource.Session{Dialect: s.dialect, Timeout: q.StatementTimeout}}
		err = conn.Raw(func(driverConn any) (err error) {
			c.wire, err = wire.Borrow(driverConn)
			return err
		})
		if err != nil {
			return err
		}
		if s.proxy == direct {
			c.Comment = "/* rivet " + rand.Text() + " */ "
		}
		c.Interrupt = sync.OnceFunc(func() {
			_ = c.wire.Socket.Close()
			s.kill(c.Comment)
		})
		defer context.AfterFunc(ctx, c.Interrupt)()
		// On a cancel, database/sql would roll back while rows are being read past it.
		c.Tx, err = conn.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
		if err != nil {
			return err
		}
		if err = s.runWithSettings(ctx, c, q, work); err != nil {
			_ = c.wire.Socket.Close() // it may be in the middle of a result
			_ = c.Tx.Rollback()
			return err
		}
		return c.Tx.Commit()
	})
}

// runWithSettings sets them inside the transaction, which holds a proxy to one server connection.
func (s *source) runWithSettings(ctx context.Context, c *session, q sdk.Query, work func(*session) error) error {
	set, reset := []string{"NAMES utf8mb4"}, []string{}
	for _, setting := range s.settings(q) {
		set, reset = append(set, setting.name+" = "+setting.value), append(reset, setting.name+" = DEFAULT")
	}
	if _, err := c.Tx.ExecContext(ctx, "SET "+strings.Join(set, ", ")); err != nil {
		return err
	}
	if err := work(c); err != nil || s.proxy == direct {
		return err
	}
	_, err := c.Tx.ExecContext(ctx, "SET "+strings.Join(reset, ", "))
	return err
}

type setting struct{ name, value string }

// forever is the most seconds that a timeout takes on every system.
const forever = 2147483

func (s *source) settings(q sdk.Query) []setting {
	never, lockWait := strconv.Itoa(forever), strconv.Itoa(forever)
	if q.LockTimeout > 0 {
		lockWait = strconv.FormatInt(min(int64((q.LockTimeout+time.Second-1)/time.Second), forever), 10)
	}
	settings := []setting{
		{"time_zone", "'+00:00'"}, {"sql_mode", "'" + s.sqlMode + "'"},
		// A server-wide limit would drop rows in silence.
		{"sql_select_limit", "18446744073709551615"},
		// A sort looks at no more of a key than this.
		{"max_sort_length", "8192"},
		{"lock_wait_timeout", lockWait}, {"innodb_lock_wait_timeout", lockWait},
		// These clocks, and those below, would count the time that we wait for a slow destination.
		{"net_write_timeout", never}, {"wait_timeout", never},
	}
	if s.mariaDB {
		return append(settings, setting{"max_statement_time", "0"}, setting{"idle_transaction_timeout", "0"}, setting{"idle_readonly_transaction_timeout", "0"})
	}
	return append(settings, setting{"max_execution_time", "0"})
}

// killWait is within the time that the host gives a plugin to exit.
const killWait = 1500 * time.Millisecond

// kill ends the statement that starts with comment. If it fails, the server notices the hang-up
// when it next sends rows. A connection id would not do: behind a load balancer, or after a
// restart, it could be someone else's. A proxy has ids of its own, so it gets no comment.
func (s *source) kill(comment string) {
	if comment == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), killWait)
	defer cancel()
	_ = s.withConn(ctx, func(conn *sql.Conn) error {
		var id uint64
		err := conn.QueryRowContext(ctx, "SELECT ID FROM information_schema.PROCESSLIST WHERE INFO LIKE '"+comment+"%'").Scan(&id)
		if err == nil {
			_, err = conn.ExecContext(ctx, fmt.Sprintf("KILL CONNECTION %d", id))
		}
		return err
	})
}

// prepared prepares sql past the driver, for use.
func (c *session) prepared(ctx context.Context, sql string, use func(*wire.Statement, *sqlsource.FetchTimer) error) error {
	return c.Watch(ctx, func(_ context.Context, timer *sqlsource.FetchTimer) error {
		return c.conn.Raw(func(any) error {
			statement, err := c.wire.Prepare(c.Comment + sql)
			if err == nil {
				err = use(statement, timer)
			}
			if err == nil {
				return statement.Close()
			}
			if _, ended := errors.AsType[*mysql.MySQLError](err); !ended {
				c.Interrupt()
			}
			return err
		})
	})
}

// each runs a query about the catalog.
func (c *session) each(ctx context.Context, sql string, args []any, row func(), dest ...any) error {
	return c.Each(ctx, sqlslice.Statement{SQL: sql, Args: args}, row, dest...)
}
