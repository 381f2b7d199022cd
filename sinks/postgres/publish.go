package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/sift"
)

// A publisher writes each delivery in one transaction, together with its ledger.
type publisher struct {
	destination
	output dstream.Output

	// conn is nil after an error, so that the next try also reads the catalog again.
	conn    *pgx.Conn
	catalog table
	ledger  ledger

	admitted bool // the server has let it in, at some time
}

func (p *publisher) connect(ctx context.Context) (err error) {
	config, err := pgx.ParseConfig(p.database.Reveal())
	if err != nil { // whose text may quote the password
		return dstream.Permanent(errors.New("the connection string is not valid, or names a file that cannot be read; it looks like postgres://USER:PASSWORD@HOST:PORT/DATABASE"))
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 30*time.Second)
	if config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement { // a pooler may not keep prepared statements
		config.DefaultQueryExecMode = pgx.QueryExecModeExec
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "weir "+p.output.Job)
	if p.conn, err = pgx.ConnectConfig(ctx, config); err != nil {
		return err
	}
	p.admitted = true
	if p.catalog, err = describe(ctx, p.conn, p.table); err != nil {
		return err
	}
	p.ledger = newLedger(p.conn, p.catalog.schema, p.output)
	return nil
}

func (p *publisher) Close() error {
	conn := p.conn
	p.conn = nil
	if conn == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return conn.Close(ctx)
}

// begin has constraints checked at once, while the row at fault can still be set aside, lets a long wait
// for a lock show as a failure, and makes the commit durable whatever the server's default.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE;
	SELECT set_config('lock_timeout', '1min', true) WHERE current_setting('lock_timeout') = '0';
	SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`

// transact runs work in a transaction.
func (p *publisher) transact(ctx context.Context, work func() error) (err error) {
	defer func() {
		if err != nil {
			_ = p.Close() // rolls back
			err = classify(fmt.Errorf("PostgreSQL table %q: %w", p.table, err), p.admitted)
		}
	}()
	if p.conn == nil {
		if err := p.connect(ctx); err != nil {
			return err
		}
	}
	return pgx.BeginTxFunc(ctx, p.conn, pgx.TxOptions{BeginQuery: begin}, func(pgx.Tx) error { return work() })
}

// rehearse prepares the ledger and loads no rows, so that a wrong column, key or privilege stops the
// job at its start.
func (p *publisher) rehearse(ctx context.Context, header []byte) error {
	return p.transact(ctx, func() error {
		loader, err := p.catalog.loader(header, p.key)
		if err != nil {
			return err
		}
		if err := p.ledger.create(ctx); err != nil {
			return err
		}
		if _, err := p.ledger.claim(ctx); err != nil {
			return err
		}
		return loader.load(ctx, p.conn, nil)
	})
}

func (p *publisher) Publish(ctx context.Context, delivery dstream.Delivery) error {
	return p.transact(ctx, func() error {
		published, err := p.ledger.claim(ctx)
		if err != nil {
			return err
		}
		if published+1 < delivery.First {
			return p.ledger.lost(published, delivery.First-1)
		}
		for part, err := range delivery.Parts {
			if err == nil {
				err = p.publishPart(ctx, part, part.Seq <= published, delivery.Reject)
			}
			if err != nil {
				return err
			}
		}
		if err := p.checkUnaltered(ctx); err != nil {
			return err
		}
		return p.ledger.mark(ctx, max(published, delivery.Last))
	})
}

// checkUnaltered fails a delivery that was loaded, or refused, for columns that have since changed. It
// comes last, since loading waits for any ALTER TABLE that is under way.
func (p *publisher) checkUnaltered(ctx context.Context) error {
	now, err := describe(ctx, p.conn, p.table)
	if err == nil && !slices.Equal(now.columns, p.catalog.columns) {
		return errors.New("its columns have changed, so the rows will be written again")
	}
	return err
}

func (p *publisher) publishPart(ctx context.Context, part dstream.Part, done bool, reject func(dstream.DeadLetter)) (err error) {
	header, data, _ := bytes.Cut(part.Data, []byte("\n"))
	lines := slices.AppendSeq(make([][]byte, 0, part.Rows), bytes.Lines(data))
	var refusals []refusal
	if done {
		refusals, err = p.ledger.recall(ctx, part.Seq)
	} else {
		refusals, err = p.write(ctx, part.Seq, header, lines)
	}
	for _, r := range refusals {
		position := fmt.Sprintf("%s, part %d, row %d", p.table, part.Seq, r.Line+1)
		reject(dstream.DeadLetter{Position: position, Error: r.Error, Raw: bytes.Clone(bytes.TrimSuffix(lines[r.Line], []byte("\n")))})
	}
	return err
}

func (p *publisher) write(ctx context.Context, seq uint64, header []byte, lines [][]byte) ([]refusal, error) {
	loader, err := p.catalog.loader(header, p.key)
	if err != nil {
		return nil, err
	}
	refused, err := sift.Write(lines, func(lines [][]byte) error { return loader.load(ctx, p.conn, lines) }, blamesRow)
	if err != nil || len(refused) == 0 {
		return nil, err
	}
	return p.ledger.record(ctx, seq, refused)
}
