package main

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/sqlslice"
)

// shareLockTimeout breaks a deadlock that the server cannot see: DDL waits for the snapshot's
// holder, which waits for a worker, which queues behind the DDL.
const shareLockTimeout = 5 * time.Second

// share is a range of pages in an exported snapshot.
type share struct {
	Snapshot string `json:"snapshot"`
	// To is 0 in the last share, which has no end.
	From uint32 `json:"from"`
	To   uint32 `json:"to,omitempty"`
	// Tables lists a parent's members. A partition attached later must be in no share, not in some.
	Tables []uint32 `json:"tables,omitempty"`
}

var snapshotName = regexp.MustCompile(`^[0-9A-F-]+$`)

func parseShare(text string) (s share, err error) {
	if json.Unmarshal([]byte(text), &s) != nil || !snapshotName.MatchString(s.Snapshot) {
		return s, fmt.Errorf("%q is not a share of a PostgreSQL snapshot", text)
	}
	return s, nil
}

func (s share) importSnapshot() request {
	return statement("SET TRANSACTION SNAPSHOT '" + s.Snapshot + "'")
}

func (s share) conditions() []string {
	conditions := []string{fmt.Sprintf("%s.ctid >= '(%d,0)'", sqlslice.Alias, s.From)}
	if s.To > 0 {
		conditions = append(conditions, fmt.Sprintf("%s.ctid < '(%d,0)'", sqlslice.Alias, s.To))
	}
	if len(s.Tables) > 0 {
		conditions = append(conditions, fmt.Sprintf("%s.tableoid = ANY ('%s')", sqlslice.Alias, array(s.Tables)))
	}
	return conditions
}

const membersSQL = treeSQL + `SELECT c.oid, pg_relation_size(c.oid) / current_setting('block_size')::int8,
		c.relkind = 'p' OR c.relkind IN ('r', 'm') AND c.relam = (SELECT oid FROM pg_am WHERE amname = 'heap'),
		has_table_privilege($1, 'SELECT')
	FROM pg_class c WHERE c.oid = ANY (ARRAY(SELECT oid FROM tree))`

func (s *source) Snapshot(ctx context.Context, q sdk.Query, n int, hold func(sdk.Shares) error) error {
	switch {
	case q.SQL != "":
		return hold(sdk.Shares{Reason: "a query has no pages to divide"})
	case s.server.pooled:
		return hold(sdk.Shares{Reason: "a snapshot cannot be shared through a pooler"})
	case s.server.major < 14:
		return hold(sdk.Shares{Reason: "reading a range of pages needs PostgreSQL 14 or later"})
	}
	var shares sdk.Shares
	err := s.inTransaction(ctx, q, repeatableRead, func(conn *session) (err error) {
		if shares, err = exportShares(conn, q, n); err != nil {
			return err
		}
		if shares.Reason != "" {
			_, err = conn.send(commit)
			return err
		}
		// The end of the call ends the connection, and the transaction with it.
		return hold(shares)
	})
	if err == nil && shares.Reason != "" {
		return hold(shares)
	}
	return err
}

func exportShares(conn *session, q sdk.Query, n int) (shares sdk.Shares, err error) {
	table, err := dialect.Relation(q)
	if err != nil {
		return shares, err
	}
	// Unlike LOCK TABLE, a SELECT locks a materialized view too.
	results, err := conn.send(statement("SELECT FROM "+table+" LIMIT 0"), rewrittenTables, statement("SELECT $1::regclass::oid, pg_export_snapshot()", table))
	if err != nil {
		return shares, err
	}
	if err := checkNotRewritten(results[1]); err != nil {
		return shares, err
	}
	exported := results[2].rows[0]
	if results, err = conn.send(statement(membersSQL, exported.int(0))); err != nil {
		return shares, err
	}
	members, next, pages := results[0].rows, share{Snapshot: exported.text(1)}, int64(1)
	for _, member := range members {
		switch {
		case !member.bool(2):
			return sdk.Shares{Reason: "a view, a foreign table or a table not stored as a heap has no pages to divide"}, nil
		case !member.bool(3):
			return sdk.Shares{Reason: "reading a range of pages needs SELECT on the whole table, not on some columns"}, nil
		case len(members) > 1:
			next.Tables = append(next.Tables, uint32(member.int(0)))
		}
		pages = max(pages, member.int(1))
	}
	count := min(int64(max(n, 1)), pages)
	for i := int64(1); i <= count; i++ {
		next.From, next.To = next.To, uint32(pages*i/count%pages)
		text, err := json.Marshal(next)
		if err != nil {
			return shares, err
		}
		shares.Shares = append(shares.Shares, string(text))
	}
	return shares, nil
}
