package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-json"
	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"

	"github.com/weirstream/weir/dstream"
)

// A table is the user's table as the catalog has it.
type table struct {
	schema, name string
	columns      []column
}

type column struct {
	Name string
	Type string // in SQL, quoted by the server
	// Required says that neither a default nor a trigger could fill the column, and it cannot be null.
	Required bool
	Binary   bool // bytea, or a domain over it
}

func quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

func describe(ctx context.Context, conn *pgx.Conn, name string) (t table, err error) {
	quoted := quote(strings.SplitN(name, ".", 2)...)
	err = conn.QueryRow(ctx, `SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = to_regclass($1)`, quoted).Scan(&t.schema, &t.name)
	if errors.Is(err, pgx.ErrNoRows) {
		return t, dstream.Permanent(errors.New("it does not exist; create it, or check its schema and letter case"))
	}
	if err != nil {
		return t, err
	}
	rows, _ := conn.Query(ctx, `SELECT attname, format_type(atttypid, atttypmod),
			attnotnull AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL
				AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = attrelid AND NOT tgisinternal),
			typoutput = 'byteaout'::regproc
		FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
		WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, quoted)
	t.columns, err = pgx.CollectRows(rows, pgx.RowToStructByPos[column])
	return t, err
}

// match returns the column of each field that a part's header lists.
func (t table) match(headerLine []byte) ([]column, error) {
	var h header
	if err := json.Unmarshal(headerLine, &h); err != nil || h.Version != partVersion {
		return nil, errors.New("the checkpoint holds output of another version of weir; publish it with that version")
	}
	var matched []column
	for _, field := range h.Fields {
		found := slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return !field.fits(c.Name) })
		if len(found) != 1 {
			return nil, fmt.Errorf("%d of its columns match the field %s; name one with a `db` tag, or leave the field out with `db:\"-\"`", len(found), field.Name)
		}
		matched = append(matched, found[0])
	}
	for _, c := range t.columns {
		if c.Required && !slices.Contains(matched, c) {
			return nil, fmt.Errorf("column %s is NOT NULL and has no default, but the rows have no field for it", quote(c.Name))
		}
	}
	return matched, nil
}

func (f fieldName) fits(column string) bool {
	if f.Tagged {
		return f.Name == column
	}
	return strings.EqualFold(strings.ReplaceAll(f.Name, "_", ""), strings.ReplaceAll(column, "_", ""))
}

// A loader is the statements that put lines into the table: before, COPY, and after.
type loader struct {
	before, copy, after string
	columns             []column
}

// loader returns the loader for parts with a given header. It upserts if there is a key.
func (t table) loader(headerLine []byte, key []string) (loader, error) {
	columns, err := t.match(headerLine)
	if err != nil {
		return loader{}, dstream.Permanent(err)
	}
	var names, definitions, updates, keys []string
	for _, c := range columns {
		name := quote(c.Name)
		names = append(names, name)
		if slices.Contains(key, c.Name) {
			// A null key would equal other nulls when rows are merged, but none in the table.
			keys, definitions = append(keys, name), append(definitions, name+" "+c.Type+" NOT NULL")
		} else {
			updates, definitions = append(updates, name+" = excluded."+name), append(definitions, name+" "+c.Type)
		}
	}
	target, list := quote(t.schema, t.name), strings.Join(names, ", ")
	if key == nil {
		return loader{copy: fmt.Sprintf("COPY %s (%s) FROM STDIN", target, list), columns: columns}, nil
	}
	if len(keys) < len(key) {
		return loader{}, dstream.Permanent(fmt.Errorf("the key %q must be among the columns that the rows fill: %s", key, list))
	}
	action := "NOTHING"
	if len(updates) > 0 {
		action = "UPDATE SET " + strings.Join(updates, ", ")
	}
	shape := strings.Join(definitions, ", ")
	stage := fmt.Sprintf("pg_temp.weir_stage_%x", xxh3.HashString(shape))
	return loader{
		before: fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s, weir_order bigint GENERATED ALWAYS AS IDENTITY)", stage, shape),
		copy:   fmt.Sprintf("COPY %s (%s) FROM STDIN", stage, list),
		after: fmt.Sprintf("INSERT INTO %[1]s (%[2]s) SELECT DISTINCT ON (%[3]s) %[2]s FROM %[4]s ORDER BY %[3]s, weir_order DESC ON CONFLICT (%[3]s) DO %[5]s; TRUNCATE %[4]s",
			target, list, strings.Join(keys, ", "), stage, action),
		columns: columns,
	}, nil
}

// load writes lines within the open transaction. If it fails, it has written none of them.
func (l loader) load(ctx context.Context, conn *pgx.Conn, lines [][]byte) error {
	if _, err := conn.Exec(ctx, l.before+"; SAVEPOINT weir"); err != nil {
		return err
	}
	_, err := conn.PgConn().CopyFrom(ctx, bytes.NewReader(joinFor(l.columns, lines)), l.copy)
	if err == nil {
		_, err = conn.Exec(ctx, l.after+"; RELEASE weir")
	}
	if blamesRow(err) {
		if _, err := conn.Exec(ctx, "ROLLBACK TO weir; RELEASE weir"); err != nil {
			return err
		}
	}
	return err
}
