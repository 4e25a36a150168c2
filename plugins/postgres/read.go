package main

import (
	"context"

	"github.com/rivet-export/rivet/plugins/postgres/internal/decode"
	"github.com/rivet-export/rivet/plugins/postgres/internal/portal"
	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/fail"
)

func (s *source) Read(ctx context.Context, q sdk.Query, out *sdk.Writer) error {
	var exprs []string
	for _, f := range out.Fields() {
		exprs = append(exprs, dialect.Column(f.Name))
	}
	rows, err := selectFrom(q, exprs...)
	if err != nil {
		return err
	}
	ending := []request{rewrittenTables, commit}
	if out.WantsCount() {
		count, err := selectFrom(q, countRows)
		if err != nil {
			return err
		}
		ending = []request{rewrittenTables, count, commit}
	}
	return s.inTransaction(ctx, q, repeatableRead, func(conn *session) error {
		decoder, err := s.decoderFor(conn, rows.sql, out)
		if err != nil {
			return err
		}
		if err := conn.fetch(portal.Fetch{SQL: rows.sql, Args: rows.args, Decoder: decoder, Out: out}); err != nil {
			return err
		}
		results, err := conn.send(ending...)
		if err != nil {
			return err
		}
		if out.WantsCount() {
			out.SetCount(results[1].rows[0].int(0))
		}
		return checkNotRewritten(results[0])
	})
}

// decoderFor checks that sql still gives the described types. Describing it locks its tables,
// so they stay that way.
func (s *source) decoderFor(conn *session, sql string, out *sdk.Writer) (*decode.Decoder, error) {
	results, err := conn.send(request{sql: sql, describe: true})
	if err != nil {
		return nil, err
	}
	types, err := s.resolve(conn, refsOf(results[0].fields))
	if err != nil {
		return nil, err
	}
	for i, t := range types {
		if described := out.Described(i); t.Type != described.Type {
			return nil, fail.Drift.Errorf("column %q changed from %s to %s during the export", described.Name, described.Type, t.Type).
				WithRemedy("run the export again, or plan it again")
		}
	}
	return decode.New(types, out.Vectors(), out, s.server.rawBytes), nil
}

// rewrittenTables finds a table that we have locked whose file is not the one in our snapshot.
// After TRUNCATE or a rewriting ALTER TABLE, an older snapshot sees it as empty.
var rewrittenTables = statement(`SELECT oid::regclass FROM pg_class
	WHERE oid = ANY (ARRAY(SELECT relation FROM pg_lock_status() WHERE pid = pg_backend_pid()))
		AND relkind IN ('r', 'm') AND relfilenode NOT IN (0, pg_relation_filenode(oid))`)

func checkNotRewritten(found result) error {
	if len(found.rows) == 0 {
		return nil
	}
	return fail.Transient.Errorf("the table %s was truncated or rewritten as the read began", found.rows[0].text(0)).WithRemedy("run again")
}

const countRows = "pg_catalog.count(*)"

func (s *source) Count(ctx context.Context, q sdk.Query) (int64, error) {
	count, err := selectFrom(q, countRows)
	if err != nil {
		return 0, err
	}
	found, err := s.query(ctx, q, count)
	if err != nil {
		return 0, err
	}
	return found.rows[0].int(0), nil
}

// query runs one statement about q, in one round trip.
func (s *source) query(ctx context.Context, q sdk.Query, r request) (found result, err error) {
	err = s.inTransaction(ctx, q, readCommitted, func(conn *session) error {
		results, err := conn.send(r, commit)
		found = results[0]
		return err
	})
	return found, err
}

// selectFrom selects exprs from the rows of q, or of its share.
func selectFrom(q sdk.Query, exprs ...string) (request, error) {
	var conditions []string
	if q.Share != "" {
		share, err := parseShare(q.Share)
		if err != nil {
			return request{}, err
		}
		conditions = share.conditions()
	}
	selected, err := dialect.Select(q, exprs, conditions...)
	return rendered(selected), err
}
