package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"modernc.org/libc"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/sqlslice"
	"github.com/rivet-export/rivet/sdk/sqlsource"
)

func (s *source) Open(ctx context.Context, c sdk.Connection) (_ sdk.Opened, err error) {
	if s.path, err = locate(c); err != nil {
		return sdk.Opened{}, err
	}
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(s.path), "/"), RawQuery: "mode=ro"}
	if s.db, err = sql.Open("sqlite", file.String()); err != nil {
		return sdk.Opened{}, err
	}
	err = s.transact(ctx, sdk.Query{LockTimeout: time.Millisecond}, func(session *sqlsource.Session) error {
		return session.Each(ctx, sqlslice.Statement{SQL: "PRAGMA schema_version"}, nil, new(int64))
	})
	// A locked file is a database. The calls that follow know how long they may wait for it.
	if err != nil && fail.CodeOf(err) != lockTimeoutCode {
		_ = s.Close() // the first error says more
		return sdk.Opened{}, err
	}
	return sdk.Opened{Identity: "sqlite:" + s.path}, nil
}

// locate finds the file. What follows the scheme is a path, in which nothing is escaped.
func locate(c sdk.Connection) (string, error) {
	const remedy = `write url: "sqlite:shop.db" for a file beside the config, or "sqlite:///absolute/shop.db"`
	scheme, path, _ := strings.Cut(c.URL, ":")
	if path = strings.TrimPrefix(path, "//"); !strings.EqualFold(scheme, "sqlite") || path == "" {
		return "", fail.Permanent.Errorf("a SQLite source needs the URL of a file").WithRemedy(remedy)
	}
	if c.TLSMode != "" && c.TLSMode != "disable" {
		return "", fail.Permanent.Errorf("a SQLite source is a file, and has no TLS").WithRemedy("remove source.tls")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", fail.Permanent.Errorf("cannot open the SQLite database %s: %w", path, errors.Unwrap(err)).WithRemedy(remedy)
	}
	if !info.Mode().IsRegular() {
		return "", fail.Permanent.Errorf("%s is not a file", path).WithRemedy(remedy)
	}
	return path, nil
}

func (s *source) Close() error {
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

// transact runs work in one read transaction, under the timeouts of q.
func (s *source) transact(ctx context.Context, q sdk.Query, work func(*sqlsource.Session) error) (err error) {
	defer func() { err = s.explain(err) }()
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	lockWait := int64(math.MaxInt32)
	if q.LockTimeout > 0 {
		lockWait = min(q.LockTimeout.Milliseconds(), lockWait)
	}
	if _, err := conn.ExecContext(ctx, fmt.Sprintf("PRAGMA busy_timeout = %d", lockWait)); err != nil {
		return err
	}
	interrupt, err := interrupter(conn)
	if err != nil {
		return err
	}
	// On cancellation database/sql would close the connection under interrupt.
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it wrote nothing
	return work(&sqlsource.Session{Tx: tx, Dialect: dialect, Timeout: q.StatementTimeout, Interrupt: interrupt})
}

// interrupter stops the statement that runs on conn. The driver does that only until
// the first row, and does not export the handle.
func interrupter(conn *sql.Conn) (interrupt func(), err error) {
	err = conn.Raw(func(driverConn any) error {
		handle := uintptr(reflect.ValueOf(driverConn).Elem().FieldByName("db").Uint())
		interrupt = func() {
			tls := libc.NewTLS()
			defer tls.Close()
			sqlite3.Xsqlite3_interrupt(tls, handle)
		}
		return nil
	})
	return interrupt, err
}

const lockTimeoutCode = "RIVET_SOURCE_LOCK_TIMEOUT"

// explain gives an error of SQLite's its class and remedy.
func (s *source) explain(err error) error {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	if _, value, found := strings.Cut(e.Error(), undatedKey); found {
		return unusableKey(strings.TrimSuffix(value, " (1)"))
	}
	switch e.Code() & 0xFF {
	case sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL:
		return fail.Transient.Errorf("a writer has locked %s: %w", s.path, err).
			WithCode(lockTimeoutCode).WithRemedy("raise tuning.lock_timeout_s, or put the database in WAL mode")
	case sqlite3.SQLITE_NOTADB:
		return fail.Permanent.Errorf("%s is not a SQLite database, or is encrypted", s.path).WithRemedy("check source.url")
	case sqlite3.SQLITE_CORRUPT:
		return fail.Permanent.Errorf("%s is damaged: %w", s.path, err).WithRemedy("run PRAGMA integrity_check on it, or restore a backup")
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM:
		return fail.Permanent.Errorf("cannot read %s: %w", s.path, err).
			WithRemedy("check the permissions of the file and its directory; after a crash, open it once with the program that writes it")
	case sqlite3.SQLITE_ERROR:
		return fail.Permanent.Errorf("%w", err).WithRemedy("check the export's table or query")
	}
	return err
}
