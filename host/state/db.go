// Package state is what Rivet remembers between runs, in SQLite.
package state

import (
	"cmp"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver

	"github.com/rivet-export/rivet/sdk/fail"
)

//go:embed migrations/*.sql
var migrations embed.FS

// applicationID tells our databases from any other. It spells RIVT.
const applicationID = 0x52495654

// DB is the state database. It is safe for concurrent use.
type DB struct {
	sql  *sql.DB
	path string
}

// Path is where the state of the config in dir lives.
func Path(dir string) (string, error) {
	location := os.Getenv("RIVET_STATE_URL")
	if location == "" {
		return filepath.Join(dir, ".rivet_state.db"), nil
	}
	path, ok := strings.CutPrefix(location, "sqlite:")
	if path = strings.TrimPrefix(path, "//"); !ok || path == "" {
		return "", fail.Permanent.Errorf("RIVET_STATE_URL names a store that is not supported").WithRemedy("set it to sqlite:<path>, or unset it")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return path, nil
}

// Open opens the database at path, making or upgrading it as needed.
func Open(path string) (*DB, error) {
	db := &DB{path: path}
	if err := os.MkdirAll(db.lockDir(), 0o777); err != nil {
		return nil, db.explain(err)
	}
	// SQLite does not wait for another process that is switching a new file to WAL.
	opening := flock.New(filepath.Join(db.lockDir(), "open"), flock.SetPermissions(0o666))
	if err := opening.Lock(); err != nil {
		return nil, db.explain(err)
	}
	defer opening.Close()
	return db, db.connect((&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String())
}

// Peek is Open for a reader: where there is no database, it makes none and shows an empty one.
func Peek(path string) (*DB, error) {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return Open(path)
	}
	db := &DB{path: path}
	return db, db.connect("file::memory:")
}

func (db *DB) connect(uri string) (err error) {
	db.sql, err = sql.Open("sqlite", uri+"?_txlock=immediate&_pragma=busy_timeout(600000)&_pragma=synchronous(FULL)")
	if err != nil {
		return db.explain(err)
	}
	db.sql.SetMaxOpenConns(1)
	if err = db.migrate(); err != nil {
		db.Close()
	}
	return err
}

func (db *DB) migrate() error {
	var id, version, tables int
	const inspect = `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version`
	if err := db.sql.QueryRow(inspect).Scan(&id, &version, &tables); err != nil {
		return db.explain(err)
	}
	steps, _ := fs.Glob(migrations, "migrations/*.sql")
	switch {
	case id != applicationID && tables > 0:
		return fail.Refused.Errorf("%s was written by another program", db.path).
			WithCode("RIVET_STATE_FOREIGN").WithRemedy("set RIVET_STATE_URL=sqlite:<path> to keep this Rivet's state apart; its cursors start afresh")
	case version > len(steps):
		return fail.Refused.Errorf("%s is at version %d, and this Rivet knows %d", db.path, version, len(steps)).
			WithCode("RIVET_STATE_TOO_NEW").WithRemedy("upgrade Rivet")
	case version == len(steps):
		return nil
	}
	if _, err := db.sql.Exec(`PRAGMA journal_mode = WAL`); err != nil {
		return db.explain(err)
	}
	return db.Update(func(tx *Tx) {
		for _, step := range steps[version:] {
			script, err := migrations.ReadFile(step)
			tx.Fail(err)
			tx.exec(string(script))
		}
		tx.exec(fmt.Sprintf(`PRAGMA application_id = %d; PRAGMA user_version = %d`, applicationID, len(steps)))
	})
}

// Close closes the database. What was committed is already durable.
func (db *DB) Close() { _ = db.sql.Close() }

func (db *DB) explain(err error) error {
	if _, classified := errors.AsType[*fail.Error](err); err == nil || classified {
		return err
	}
	return fail.Permanent.Errorf("cannot use the state in %s: %w", db.path, err).WithCode("RIVET_STATE_UNUSABLE").
		WithRemedy("make sure that it is an intact Rivet state file on a writable disk with free space, or set RIVET_STATE_URL")
}

// Tx is a transaction. After its first error it does nothing, and Update reports that error.
type Tx struct {
	sql *sql.Tx
	err error
}

// Update makes all of the changes durable, or none.
func (db *DB) Update(change func(*Tx)) error {
	begun, err := db.sql.Begin()
	if err != nil {
		return db.explain(err)
	}
	defer func() { _ = begun.Rollback() }() // does nothing after Commit
	tx := &Tx{sql: begun}
	if change(tx); tx.err == nil {
		tx.err = begun.Commit()
	}
	return db.explain(tx.err)
}

// Fail rolls the transaction back, unless err is nil.
func (tx *Tx) Fail(err error) { tx.err = cmp.Or(tx.err, err) }

func (tx *Tx) exec(statement string, args ...any) {
	if tx.err == nil {
		_, tx.err = tx.sql.Exec(statement, args...)
	}
}

// list runs a query and scans each row into the fields of a T.
func list[T any](db *DB, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.sql.Query(query, args...)
	if err != nil {
		return nil, db.explain(err)
	}
	defer rows.Close()
	found := []T{}
	for rows.Next() {
		var item T
		if err := rows.Scan(fields(&item)...); err != nil {
			return nil, db.explain(err)
		}
		found = append(found, item)
	}
	return found, db.explain(rows.Err())
}

// first is the first item of a list, or nil.
func first[T any](items []T, err error) (*T, error) {
	if len(items) == 0 {
		return nil, err
	}
	return &items[0], nil
}

func itself[T any](item *T) []any { return []any{item} }

// Stamp is t as the state and the reports spell it.
func Stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func now() string { return Stamp(time.Now()) }
