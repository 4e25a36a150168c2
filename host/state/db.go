// Package state is what Rivet remembers between runs, in SQLite.
package state

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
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
	path string
	sql  *sql.DB

	mu         sync.Mutex
	conn       *sql.Conn
	statements map[string]*sql.Stmt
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
	db.sql, err = sql.Open("sqlite", uri+"?_pragma=busy_timeout(600000)&_pragma=synchronous(FULL)")
	if err != nil {
		return db.explain(err)
	}
	db.statements = map[string]*sql.Stmt{}
	if db.conn, err = db.sql.Conn(context.Background()); err != nil {
		return db.explain(errors.Join(err, db.sql.Close()))
	}
	if err = db.migrate(); err != nil {
		db.Close()
	}
	return err
}

func (db *DB) migrate() error {
	var id, version, tables int
	const inspect = `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version`
	if err := db.conn.QueryRowContext(context.Background(), inspect).Scan(&id, &version, &tables); err != nil {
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
	if _, err := db.conn.ExecContext(context.Background(), `PRAGMA journal_mode = WAL`); err != nil {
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
func (db *DB) Close() {
	for _, statement := range db.statements {
		_ = statement.Close()
	}
	_, _ = db.conn.Close(), db.sql.Close()
}

func (db *DB) explain(err error) error {
	if _, classified := errors.AsType[*fail.Error](err); err == nil || classified {
		return err
	}
	return fail.Permanent.Errorf("cannot use the state in %s: %w", db.path, err).WithCode("RIVET_STATE_UNUSABLE").
		WithRemedy("make sure that it is an intact Rivet state file on a writable disk with free space, or set RIVET_STATE_URL")
}

// Stamp is t as the state and the reports spell it.
func Stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func now() string { return Stamp(time.Now()) }
