package postgres_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/internal/fault"
	"github.com/weirstream/weir/internal/outboxtest"
	"github.com/weirstream/weir/sinks/postgres"
)

// A database is a schema of one test's own.
type database struct {
	t      testing.TB
	url    dstream.Secret
	schema string
	conn   *pgx.Conn
}

// newDatabase runs setup in a new schema.
func newDatabase(t testing.TB, setup string) *database {
	url := os.Getenv("WEIR_TEST_POSTGRES")
	if url == "" {
		t.Skip("WEIR_TEST_POSTGRES names no server")
	}
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	db := &database{t, dstream.NewSecret(url), "weir_test_" + strings.ToLower(rand.Text()), conn}
	t.Cleanup(func() {
		_, err := conn.Exec(context.Background(), "DROP SCHEMA "+db.schema+" CASCADE")
		require.NoError(t, err)
		require.NoError(t, conn.Close(context.Background()))
	})
	db.exec(fmt.Sprintf("CREATE SCHEMA %[1]s; SET search_path = %[1]s; SET timezone = 'UTC'; %[2]s", db.schema, setup))
	return db
}

func (db *database) exec(sql string) {
	_, err := db.conn.Exec(db.t.Context(), sql)
	require.NoError(db.t, err)
}

// strings returns the one column of a query.
func (db *database) strings(sql string) []string {
	rows, _ := db.conn.Query(db.t.Context(), sql)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(db.t, err)
	return values
}

type total struct {
	Region string
	Amount int64
}

const (
	unkeyed = "CREATE TABLE totals (region text, amount int CHECK (amount >= 0))"
	keyed   = "CREATE TABLE totals (region text PRIMARY KEY, amount int CHECK (amount >= 0))"
)

func (db *database) appendTotals() *outboxtest.Outbox[total] {
	return outboxtest.New(db.t, postgres.Append[total](db.url, db.schema+".totals"))
}

func (db *database) upsertTotals() *outboxtest.Outbox[total] {
	return outboxtest.New(db.t, postgres.Upsert[total](db.url, db.schema+".totals", "region"))
}

func (db *database) totals() string {
	return strings.Join(db.strings("SELECT region || amount FROM totals ORDER BY 1"), " ")
}

func TestPartsThatComeAgainAreSkipped(t *testing.T) {
	db := newDatabase(t, unkeyed)
	out := db.appendTotals()
	out.Add(total{"a", 1}, total{"a", 1})
	out.Add(total{"b", 2})
	out.Add(total{"c", 3})
	old := out.Open()
	old.Publish(1, 2)
	out.Open().Publish(2, 3)
	old.Publish(1, 1)
	out.Open().Publish(3, 3)
	require.Equal(t, "a1 a1 b2 c3", db.totals())

	fresh := db.appendTotals()
	fresh.Open().Publish(1, fresh.Add(total{"d", 4}))
	require.Equal(t, "a1 a1 b2 c3 d4", db.totals())
}

func TestTheLastRowForAKeyWins(t *testing.T) {
	db := newDatabase(t, keyed)
	out := db.upsertTotals()
	out.Add(total{"a", 5}, total{"b", 1}, total{"a", 2})
	driver := out.Open()
	driver.Publish(1, 1)
	require.Equal(t, "a2 b1", db.totals())
	out.Add(total{"b", 9})
	driver.Publish(2, out.Add(total{"b", 3}, total{"c", 1}))
	driver.Publish(1, 1)
	require.Equal(t, "a2 b3 c1", db.totals())
}

func TestRefusedRowsAreDeadLettersEvenAfterACrash(t *testing.T) {
	for name, open := range map[string]func(*database) *outboxtest.Outbox[total]{"append": (*database).appendTotals, "upsert": (*database).upsertTotals} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, keyed+`; CREATE TABLE regions (name text PRIMARY KEY); INSERT INTO regions VALUES ('a'), ('b'), ('c');
				ALTER TABLE totals ADD FOREIGN KEY (region) REFERENCES regions DEFERRABLE INITIALLY DEFERRED`)
			out := open(db)
			out.Add(total{"a", 1}, total{"a", -1}, total{"nul\x00", 1}, total{"b", 2}, total{"\xff", 1}, total{"c", 1 << 40}, total{"unknown", 1}, total{"c", 3})

			rejected := out.Open().Publish(1, 1)
			require.Equal(t, "a1 b2 c3", db.totals())
			require.Len(t, rejected, 5)
			require.Equal(t, db.schema+".totals, part 1, row 2", rejected[0].Position)
			require.Equal(t, "a\t-1", string(rejected[0].Raw))
			require.Contains(t, rejected[0].Error, "check constraint")
			require.Equal(t, rejected, out.Open().Publish(1, 1))
		})
	}
}

func TestRowsWithANullKeyAreNotMerged(t *testing.T) {
	type row struct{ A, B *int }
	db := newDatabase(t, "CREATE TABLE t (a int, b int, UNIQUE (a, b))")
	out := outboxtest.New(t, postgres.Upsert[row](db.url, db.schema+".t", "a", "b"))
	out.Add(row{new(1), nil}, row{new(1), nil}, row{new(1), new(2)}, row{new(1), new(2)})
	require.Len(t, out.Open().Publish(1, 1), 2)
	require.Equal(t, []string{"(1,2)"}, db.strings("SELECT t::text FROM t"))
}

func TestAFailureThatIsNoRowsFaultLeavesNothing(t *testing.T) {
	db := newDatabase(t, unkeyed+`; CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
		CREATE TRIGGER outage BEFORE INSERT ON totals FOR EACH ROW WHEN (new.region = 'b') EXECUTE FUNCTION fail()`)
	out := db.appendTotals()
	out.Add(total{"a", 1})
	driver := out.Open()
	_, err := driver.Try(1, out.Add(total{"b", 2}))
	require.ErrorContains(t, err, "disk_full")
	require.False(t, fault.IsPermanent(err))
	require.Empty(t, db.totals())

	db.exec("DROP TRIGGER outage ON totals")
	require.Empty(t, driver.Publish(1, 2))
	require.Equal(t, "a1 b2", db.totals())
}

func TestADriverFrozenInATransactionHoldsNobodyUp(t *testing.T) {
	db := newDatabase(t, keyed)
	sink := postgres.Append[total](db.url, db.schema+".totals")
	out := outboxtest.New(t, sink)
	out.Add(total{"a", 1})
	old, err := sink.Open(t.Context(), out.Output)
	require.NoError(t, err)
	data, err := sink.Encode(nil, []total{{"a", 1}})
	require.NoError(t, err)

	err = old.Publish(t.Context(), dstream.Delivery{First: 1, Last: 1, Parts: func(yield func(dstream.Part, error) bool) {
		yield(dstream.Part{Seq: 1, Rows: 1, Data: data}, nil)
		require.Empty(t, out.Open().Publish(1, 1)) // while the old driver has written but not committed
	}})
	require.Error(t, err)
	require.Equal(t, "a1", db.totals())
}

func TestALostMarkerStopsTheJobAndNamesTheWayOn(t *testing.T) {
	db := newDatabase(t, unkeyed)
	out := db.appendTotals()
	out.Open().Publish(1, out.Add(total{"a", 1}))
	db.exec("DROP TABLE weir_markers")

	_, err := out.Open().Try(2, out.Add(total{"b", 2}))
	require.True(t, fault.IsPermanent(err))
	db.exec(regexp.MustCompile("INSERT.*").FindString(err.Error()))
	out.Open().Publish(2, 2)
	require.Equal(t, "a1 b2", db.totals())
}

func TestNamesAndValuesStayText(t *testing.T) {
	type row struct {
		N    int    `db:"select"`
		Text string `db:"a \"b\"; --"`
	}
	db := newDatabase(t, `CREATE TABLE "My ""T""; x.y" ("select" int PRIMARY KEY, "a ""b""; --" text)`)
	out := outboxtest.New(t, postgres.Upsert[row](db.url, db.schema+`.My "T"; x.y`, "select"))
	driver := out.Open()
	piece := rapid.SampledFrom([]string{`\`, `\N`, `\.`, "\t", "\n", "\r", "'", `"`, "é", "x", "\b"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "text"), "")
		seq := out.Add(row{1, text})
		require.Empty(t, driver.Publish(seq, seq))
		require.Equal(t, []string{text}, db.strings(`SELECT "a ""b""; --" FROM "My ""T""; x.y"`))
	})
}

func TestGoTypesReachTheirColumns(t *testing.T) {
	type Base struct{ UserID uint64 }
	type row struct {
		Base
		OK           bool
		Ratio        float32
		Inf          float64
		Absent       *string
		Nullable     sql.NullInt64
		Blob, NoBlob []byte
		At, Day      time.Time
		Took         time.Duration
		Addr         netip.Addr
		Tags         []*string
		List         []int `db:",json"`
		Doc          map[string]string
		Raw          json.RawMessage
		Ignored      chan int `db:"-"`
	}
	db := newDatabase(t, `CREATE TABLE t (id serial, user_id numeric, ok bool, ratio real, inf float8, absent text, nullable int, blob bytea, no_blob bytea,
		at timestamptz, day date, took interval, addr inet, tags text[], list jsonb, doc jsonb, raw jsonb)`)
	when := time.Date(2024, 3, 1, 0, 30, 0, 5000, time.FixedZone("", 3600))
	out := outboxtest.New(t, postgres.Append[row](db.url, db.schema+".t"))
	out.Add(row{
		Base: Base{math.MaxUint64}, OK: true, Ratio: 0.1, Inf: math.Inf(1), Nullable: sql.NullInt64{Int64: 7, Valid: true}, Blob: []byte{0, 255},
		At: when, Day: when, Took: 1500 * time.Millisecond, Addr: netip.MustParseAddr("127.0.0.1"), Tags: []*string{new(`a"\,`), nil, new("NULL")},
		List: []int{1}, Doc: map[string]string{"k": "a\nb"}, Raw: json.RawMessage(`{"x":1}`),
	})
	require.Empty(t, out.Open().Publish(1, 1))
	require.JSONEq(t, `{"id":1, "user_id":18446744073709551615, "ok":true, "ratio":0.1, "inf":"Infinity", "absent":null, "nullable":7, "blob":"\\x00ff", "no_blob":null,
		"at":"2024-02-29T23:30:00.000005+00:00", "day":"2024-03-01", "took":"00:00:01.5", "addr":"127.0.0.1", "tags":["a\"\\,", null, "NULL"],
		"list":[1], "doc":{"k":"a\nb"}, "raw":{"x":1}}`, db.strings("SELECT to_json(t)::text FROM t")[0])
}

func TestMistakesStopTheStart(t *testing.T) {
	db := newDatabase(t, unkeyed+"; CREATE TABLE strict (region text, amount int, owner text NOT NULL)")
	totals := db.schema + ".totals"
	for want, sink := range map[string]interface {
		Open(context.Context, dstream.Output) (dstream.Publisher, error)
	}{
		"it does not exist":                  postgres.Append[total](db.url, db.schema+".Totals"),
		"0 of its columns match the field X": postgres.Append[struct{ X int }](db.url, totals),
		`column "owner" is NOT NULL`:         postgres.Append[total](db.url, db.schema+".strict"),
		"add a primary key":                  postgres.Upsert[total](db.url, totals, "region"),
		`the key ["id"] must be among`:       postgres.Upsert[total](db.url, totals, "id"),
		"must be structs":                    postgres.Append[string](db.url, totals),
		"has no type for":                    postgres.Append[struct{ Region func() }](db.url, totals),
		"connection string is not valid":     postgres.Append[total](dstream.NewSecret("postgres://u:s3cret@127.0.0.1:port"), totals),
	} {
		_, err := sink.Open(t.Context(), dstream.Output{})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "s3cret")
		require.True(t, fault.IsPermanent(err), want)
	}
}

func TestARefusedSignInStopsTheStartAndHidesThePassword(t *testing.T) {
	c := newDatabase(t, "").conn.Config()
	stranger := dstream.NewSecret(fmt.Sprintf("host=%s port=%d user=weir_test_nobody password=s3cret", c.Host, c.Port))
	_, err := postgres.Append[total](stranger, "totals").Open(t.Context(), dstream.Output{})
	require.ErrorContains(t, err, "weir_test_nobody")
	require.NotContains(t, err.Error(), "s3cret")
	require.True(t, fault.IsPermanent(err))
}

func BenchmarkSink(b *testing.B) {
	rows := make([]total, 100_000)
	for i := range rows {
		rows[i] = total{fmt.Sprint("region-", i), int64(i)}
	}
	run := func(name, setup string, open func(*database) *outboxtest.Outbox[total]) {
		b.Run(name, func(b *testing.B) {
			out := open(newDatabase(b, setup))
			driver := out.Open()
			for b.Loop() {
				seq := out.Add(rows...)
				require.Empty(b, driver.Publish(seq, seq))
			}
			b.ReportMetric(float64(b.N*len(rows))/b.Elapsed().Seconds(), "rows/s")
		})
	}
	run("append", unkeyed, (*database).appendTotals)
	run("upsert", keyed, (*database).upsertTotals)
}

type rawValue []byte

func (r rawValue) Value() (driver.Value, error) { return []byte(r), nil }

func TestTheBytesOfAValuerAreBinaryOnlyForBytea(t *testing.T) {
	type row struct {
		Doc, Note, Blob, Empty, Absent rawValue
		Blobs                          []rawValue
		Text                           sql.NullString
		Took, Back                     time.Duration
	}
	db := newDatabase(t, `CREATE DOMAIN blob AS bytea;
		CREATE TABLE t (doc jsonb, note text, blob blob, empty bytea, absent bytea, blobs bytea[], text text, took interval, back interval)`)
	out := outboxtest.New(t, postgres.Append[row](db.url, db.schema+".t"))
	out.Add(row{
		Doc: rawValue(`{"a":"\n"}`), Note: rawValue("é\t\\"), Blob: rawValue("\\\x00\xff\n\\n"), Empty: rawValue{}, Blobs: []rawValue{{1}},
		Text: sql.NullString{String: `\x41`, Valid: true}, Took: 100*time.Hour + time.Microsecond, Back: -61*time.Minute - time.Millisecond,
	})
	require.Empty(t, out.Open().Publish(1, 1))
	require.JSONEq(t, `{"doc":{"a":"\n"}, "note":"é\t\\", "blob":"\\x5c00ff0a5c6e", "empty":"\\x", "absent":null, "blobs":["\\x01"], "text":"\\x41",
		"took":"100:00:00.000001", "back":"-01:01:00.001"}`, db.strings("SELECT to_json(t)::text FROM t")[0])
}

func TestFaultsOfTheTableAreNotDeadLetters(t *testing.T) {
	for name, c := range map[string]struct{ setup, fault, says, cure string }{
		"a widened column": {keyed, "ALTER TABLE totals ALTER amount TYPE bigint", "columns have changed", ""},
		"a new column": {
			keyed, "ALTER TABLE totals ALTER amount TYPE bigint, ADD note text NOT NULL", "columns have changed", "ALTER TABLE totals ALTER note SET DEFAULT ''",
		},
		"a missing partition": {
			"CREATE TABLE totals (region text PRIMARY KEY, amount bigint) PARTITION BY LIST (region)", "",
			"(region) = (a); create that partition", "CREATE TABLE rest PARTITION OF totals DEFAULT",
		},
		"a spent sequence": {
			"CREATE TABLE totals (id smallserial, region text PRIMARY KEY, amount bigint)", "SELECT setval('totals_id_seq', 32767)",
			"maximum value", "ALTER SEQUENCE totals_id_seq RESTART",
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, c.setup)
			out := db.upsertTotals()
			driver := out.Open()
			db.exec(c.fault)
			_, err := driver.Try(1, out.Add(total{"a", 1 << 40}))
			require.ErrorContains(t, err, c.says)
			require.False(t, fault.IsPermanent(err))
			db.exec(c.cure)
			require.Empty(t, driver.Publish(1, 1))
			require.Equal(t, "a1099511627776", db.totals())
		})
	}
}

func TestABrokenTriggerStopsTheJob(t *testing.T) {
	db := newDatabase(t, unkeyed+`; CREATE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN SELECT 1; END $$;
		CREATE TRIGGER broken BEFORE INSERT ON totals FOR EACH ROW EXECUTE FUNCTION broken()`)
	out := db.appendTotals()
	_, err := out.Open().Try(1, out.Add(total{"a", 1}))
	require.ErrorContains(t, err, "42601")
	require.True(t, fault.IsPermanent(err))
}

func TestOneRowCannotHoldUpTheRest(t *testing.T) {
	db := newDatabase(t, keyed+`; CREATE FUNCTION fold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.region = lower(new.region); RETURN new; END $$;
		CREATE TRIGGER fold BEFORE INSERT ON totals FOR EACH ROW EXECUTE FUNCTION fold(); CREATE TABLE queries (region tsquery, amount int)`)
	out := db.upsertTotals()
	require.Empty(t, out.Open().Publish(1, out.Add(total{"a", 1}, total{"A", 2})))
	require.Equal(t, "a2", db.totals())

	out = outboxtest.New(t, postgres.Append[total](db.url, db.schema+".queries"))
	rejected := out.Open().Publish(1, out.Add(total{"a & b", 1}, total{"a b", 2}))
	require.Len(t, rejected, 1)
	require.Contains(t, rejected[0].Error, `column region: "a b"`)
}
