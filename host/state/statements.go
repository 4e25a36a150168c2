package state

import (
	"cmp"
	"context"
	"database/sql"
)

// prepared keeps each statement, because parsing one takes longer than running it. The caller holds mu.
func (db *DB) prepared(text string) (*sql.Stmt, error) {
	if statement, ok := db.statements[text]; ok {
		return statement, nil
	}
	statement, err := db.conn.PrepareContext(context.Background(), text)
	if err == nil {
		db.statements[text] = statement
	}
	return statement, err
}

// Tx is a transaction. After its first error it does nothing, and Update reports that error.
type Tx struct {
	db  *DB
	err error
}

// Update makes all of the changes durable, or none. change must not use db.
func (db *DB) Update(change func(*Tx)) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	tx, committed := &Tx{db: db}, false
	defer func() {
		if !committed {
			(&Tx{db: db}).exec(`ROLLBACK`) // it fails if SQLite has already rolled back
		}
	}()
	tx.exec(`BEGIN IMMEDIATE`)
	change(tx)
	tx.exec(`COMMIT`)
	committed = tx.err == nil
	return db.explain(tx.err)
}

// Fail rolls the transaction back, unless err is nil.
func (tx *Tx) Fail(err error) { tx.err = cmp.Or(tx.err, err) }

func (tx *Tx) exec(text string, args ...any) {
	if tx.err != nil {
		return
	}
	statement, err := tx.db.prepared(text)
	if tx.err = err; err == nil {
		_, tx.err = statement.Exec(args...)
	}
}

// list runs a query and scans each row into the fields of a T.
func list[T any](db *DB, fields func(*T) []any, query string, args ...any) ([]T, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	statement, err := db.prepared(query)
	if err != nil {
		return nil, db.explain(err)
	}
	rows, err := statement.Query(args...)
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
