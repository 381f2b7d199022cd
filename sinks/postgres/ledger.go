package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/zeebo/xxh3"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/sift"
)

// A ledger is what one output has published. Its marker is the Seq of the last part; its refusals
// let a repeated delivery report the dead letters that a crash cut off. Every method needs an open
// transaction.
type ledger struct {
	conn              *pgx.Conn
	output            dstream.Output
	markers, refusals string // the tables, quoted
}

func newLedger(conn *pgx.Conn, schema string, output dstream.Output) ledger {
	return ledger{conn, output, quote(schema, "weir_markers"), quote(schema, "weir_refusals")}
}

func lockID(name string) int64 { return int64(xxh3.HashString(name) >> 1) }

// create makes the tables if they are missing. It looks first, so that a role which may not create
// tables can use existing ones.
func (l ledger) create(ctx context.Context) error {
	var exist bool
	err := l.conn.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL AND to_regclass($2) IS NOT NULL", l.markers, l.refusals).Scan(&exist)
	if err != nil || exist {
		return err
	}
	_, err = l.conn.Exec(ctx, fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d);
		CREATE TABLE IF NOT EXISTS %s (checkpoint text, output int, part bigint NOT NULL, PRIMARY KEY (checkpoint, output));
		CREATE TABLE IF NOT EXISTS %s (checkpoint text, output int, part bigint, line int, error text NOT NULL, PRIMARY KEY (checkpoint, output, part, line))`,
		lockID(l.markers), l.markers, l.refusals))
	if err != nil {
		return fmt.Errorf("create %s and %s: %w", l.markers, l.refusals, err)
	}
	return nil
}

// claim locks the ledger and returns its marker. Whoever holds the lock is a driver of this
// checkpoint that died or froze in mid-transaction, and would hold it for ever: claim ends its session.
func (l ledger) claim(ctx context.Context) (published uint64, err error) {
	id := lockID(fmt.Sprint(l.output.Checkpoint, "/", l.output.ID))
	_, err = l.conn.Exec(ctx, fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM pg_locks
			WHERE NOT (SELECT pg_try_advisory_xact_lock(%[1]d)) AND locktype = 'advisory' AND objsubid = 1
				AND (classid::bigint << 32 | objid::bigint) = %[1]d AND pid <> pg_backend_pid()
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
		SELECT pg_advisory_xact_lock(%[1]d)`, id))
	if err != nil {
		return 0, err
	}
	err = l.conn.QueryRow(ctx, "SELECT coalesce(max(part), 0) FROM "+l.markers+" WHERE checkpoint = $1 AND output = $2",
		l.output.Checkpoint, l.output.ID).Scan(&published)
	return published, err
}

// lost explains a marker that is behind the checkpoint, which cannot then say whether the next part
// is published.
func (l ledger) lost(marker, published uint64) error {
	return dstream.Permanent(fmt.Errorf(
		"the checkpoint has published %[1]d parts but the marker says %[2]d, so the database was restored or is another; to go on without the missing rows, run: INSERT INTO %[3]s VALUES ('%[4]s', %[5]d, %[1]d) ON CONFLICT (checkpoint, output) DO UPDATE SET part = %[1]d",
		published, marker, l.markers, l.output.Checkpoint, l.output.ID))
}

func (l ledger) mark(ctx context.Context, seq uint64) error {
	_, err := l.conn.Exec(ctx, "INSERT INTO "+l.markers+" VALUES ($1, $2, $3) ON CONFLICT (checkpoint, output) DO UPDATE SET part = excluded.part",
		l.output.Checkpoint, l.output.ID, seq)
	return err
}

// A refusal is a line of a part, from 0, that the server would not take.
type refusal struct {
	Line  int
	Error string
}

func (l ledger) record(ctx context.Context, seq uint64, refused []sift.Refusal) ([]refusal, error) {
	var refusals []refusal
	var batch pgx.Batch
	for _, r := range refused {
		reason := explain(r.Err)
		refusals = append(refusals, refusal{r.Index, reason})
		batch.Queue("INSERT INTO "+l.refusals+" VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING", l.output.Checkpoint, l.output.ID, seq, r.Index, reason)
	}
	return refusals, l.conn.SendBatch(ctx, &batch).Close()
}

func (l ledger) recall(ctx context.Context, seq uint64) ([]refusal, error) {
	rows, _ := l.conn.Query(ctx, "SELECT line, error FROM "+l.refusals+" WHERE checkpoint = $1 AND output = $2 AND part = $3 ORDER BY line",
		l.output.Checkpoint, l.output.ID, seq)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[refusal])
}
