// Command demo makes the sample SQLite database that `make demo` exports.
package main

import (
	"database/sql"
	_ "embed"
	"errors"
	"log"
	"os"

	_ "modernc.org/sqlite"
)

//go:embed shop.sql
var shopSQL string

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: demo NEW_DATABASE_FILE")
	}
	if err := create(os.Args[1]); err != nil {
		log.Fatalf("create %s: %v", os.Args[1], err)
	}
}

func create(path string) error {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	_, err = db.Exec(shopSQL)
	return errors.Join(err, db.Close())
}
