package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rivet-export/rivet/plugins/postgres/internal/pgtype"
	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/sqlslice"
)

func (s *source) Schema(ctx context.Context, q sdk.Query) (schema sdk.Schema, err error) {
	describe := describeTable
	if q.SQL != "" {
		describe = describeQuery
	}
	err = s.inTransaction(ctx, q, readCommitted, func(conn *session) error {
		var refs []pgtype.Ref
		if schema, refs, err = describe(conn, q); err != nil {
			return err
		}
		types, err := s.resolve(conn, refs)
		for i, t := range types {
			schema.Columns[i].Type = t.Type
		}
		return err
	})
	return schema, err
}

func describeQuery(conn *session, q sdk.Query) (schema sdk.Schema, refs []pgtype.Ref, err error) {
	all, err := dialect.Select(sdk.Query{SQL: q.SQL, Params: q.Params}, []string{"*"})
	if err != nil {
		return schema, nil, err
	}
	results, err := conn.send(request{sql: all.SQL, describe: true})
	if err != nil {
		return schema, nil, placeInQuery(err, all.SQL)
	}
	if results[0].params > 0 {
		return schema, nil, fail.Permanent.Errorf("the query has a placeholder such as $1").WithRemedy("write ${NAME} instead, and pass --param NAME=VALUE")
	}
	fields := results[0].fields
	refs = refsOf(fields)
	var oids []uint32
	var modifiers []int32
	for _, ref := range refs {
		oids, modifiers = append(oids, ref.OID), append(modifiers, ref.Modifier)
	}
	results, err = conn.send(statement(`SELECT format_type(type, modifier)
		FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY AS c (type, modifier, n) ORDER BY n`, array(oids), array(modifiers)), commit)
	if err != nil {
		return schema, nil, err
	}
	for i, name := range results[0].rows {
		schema.Columns = append(schema.Columns, sdk.Column{Name: fields[i].Name, Native: name.text(0)})
	}
	return schema, refs, nil
}

const tablesSQL = `SELECT n.nspname, c.relname, c.oid, has_any_column_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND lower(c.relname::text COLLATE "default") = lower($2)
		AND CASE $1 WHEN '' THEN pg_table_is_visible(c.oid) ELSE lower(n.nspname::text COLLATE "default") = lower($1) END
	ORDER BY 1, 2`

// treeSQL names the table $1 and those that inherit from it, partitions included.
const treeSQL = `WITH RECURSIVE tree (oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid) `

// A table's constraints bind neither a foreign table nor a child that is not a partition.
const sizeSQL = treeSQL + `SELECT bool_and(c.relkind <> 'f' AND (c.oid = $1 OR c.relispartition)),
		sum(c.reltuples::float8) FILTER (WHERE c.relkind <> 'p' AND c.reltuples > 0)::int8,
		sum(c.relpages::int8 + coalesce((SELECT relpages FROM pg_class WHERE oid = c.reltoastrelid), 0))
			FILTER (WHERE c.relkind <> 'p' AND c.reltuples > 0) * current_setting('block_size')::int8
	FROM pg_class c WHERE c.oid = ANY (ARRAY(SELECT oid FROM tree))`

const columnsSQL = `SELECT attnum, attname, atttypid, atttypmod, format_type(atttypid, atttypmod),
		attnotnull AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = $1 AND contype = 'n' AND NOT convalidated AND attnum = conkey[1])
	FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

const keysSQL = `SELECT indkey, indnkeyatts FROM pg_index
	WHERE indrelid = $1 AND indisunique AND indisvalid AND NOT indisexclusion AND indpred IS NULL AND indexprs IS NULL
	ORDER BY indisprimary DESC, indnkeyatts, indexrelid`

func describeTable(conn *session, q sdk.Query) (schema sdk.Schema, refs []pgtype.Ref, err error) {
	found := map[sqlslice.Table]row{}
	table, err := sqlslice.ResolveTable(q.Table, func(namespace, name sqlslice.Name) (tables []sqlslice.Table, err error) {
		results, err := conn.send(statement(tablesSQL, namespace.Text, name.Text))
		for _, r := range results[0].rows {
			table := sqlslice.Table{Namespace: r.text(0), Name: r.text(1)}
			tables, found[table] = append(tables, table), r
		}
		return tables, err
	})
	if err != nil {
		return schema, nil, err
	}
	if !found[table].bool(3) {
		return schema, nil, fail.Permanent.Errorf("permission denied for table %s", table).WithRemedy("grant the user USAGE on its schema and SELECT on it")
	}
	oid := found[table].int(2)
	results, err := conn.send(statement(sizeSQL, oid), statement(columnsSQL, oid), statement(keysSQL, oid), commit)
	if err != nil {
		return schema, nil, err
	}
	size := results[0].rows[0]
	schema = sdk.Schema{Namespace: table.Namespace, Table: table.Name, Rows: size.int(1)}
	if schema.Rows > 0 {
		schema.RowBytes = size.int(2) / schema.Rows
	}
	byNumber := map[string]sdk.Column{}
	for _, r := range results[1].rows {
		c := sdk.Column{Name: r.text(1), Native: r.text(4), NotNull: r.bool(5) && size.bool(0)}
		schema.Columns, byNumber[r.text(0)] = append(schema.Columns, c), c
		refs = append(refs, pgtype.Ref{OID: uint32(r.int(2)), Modifier: int32(r.int(3))})
	}
	schema.Keys = keysOf(results[2].rows, byNumber)
	return schema, refs, nil
}

func keysOf(indexes []row, byNumber map[string]sdk.Column) (keys [][]string) {
	for _, index := range indexes {
		var key []string
		notNull := true
		for _, number := range strings.Fields(index.text(0))[:index.int(1)] {
			c := byNumber[number]
			key, notNull = append(key, c.Name), notNull && c.NotNull
		}
		if notNull && !slices.ContainsFunc(keys, func(k []string) bool { return slices.Equal(k, key) }) {
			keys = append(keys, key)
		}
	}
	return keys
}

// typesSQL follows domains and arrays down to their base types. A true array is its element's
// typarray, which int2vector, name and point are not.
const typesSQL = `WITH RECURSIVE needed (oid) AS (
		SELECT unnest($1::oid[])
		UNION SELECT unnest(ARRAY[typbasetype, typelem]) FROM pg_type JOIN needed USING (oid))
	SELECT t.oid, t.typbasetype, t.typtypmod, t.typtype = 'e', e.oid, e.typdelim
	FROM pg_type t LEFT JOIN pg_type e ON e.oid = t.typelem AND e.typarray = t.oid
	WHERE t.oid = ANY (ARRAY(SELECT oid FROM needed))`

// resolve maps types, and asks the server about those that it has not seen.
func (s *source) resolve(conn *session, refs []pgtype.Ref) ([]pgtype.Type, error) {
	var unknown []uint32
	for _, ref := range refs {
		if !s.types.Knows(ref.OID) {
			unknown = append(unknown, ref.OID)
		}
	}
	if len(unknown) > 0 {
		results, err := conn.send(statement(typesSQL, array(unknown)))
		if err != nil {
			return nil, err
		}
		for _, r := range results[0].rows {
			entry := pgtype.Entry{Base: pgtype.Ref{OID: uint32(r.int(1)), Modifier: int32(r.int(2))}, Enum: r.bool(3), Elem: uint32(r.int(4))}
			if len(r[5]) > 0 {
				entry.Delimiter = r[5][0]
			}
			s.types.Add(uint32(r.int(0)), entry)
		}
	}
	types := make([]pgtype.Type, len(refs))
	for i, ref := range refs {
		types[i] = s.types.Resolve(ref)
	}
	return types, nil
}

func refsOf(fields []pgconn.FieldDescription) []pgtype.Ref {
	refs := make([]pgtype.Ref, len(fields))
	for i, f := range fields {
		refs[i] = pgtype.Ref{OID: f.DataTypeOID, Modifier: f.TypeModifier}
	}
	return refs
}

// array spells numbers as an array's input.
func array[T int32 | uint32](numbers []T) string {
	return "{" + strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",") + "}"
}
