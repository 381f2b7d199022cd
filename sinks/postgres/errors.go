package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirstream/weir/dstream"
)

// blamesRow reports whether the server refused a row for its values: bad data, a broken constraint or
// check option, an entry too large for an index, an exception that a trigger raised, or a key that only
// the index finds equal to another. A sequence that has run out is no row's fault.
func blamesRow(err error) bool {
	return unparsed(err) || hasState(err, "21000", "22", "23", "44", "54000", "P0001") && !hasState(err, "2200H") && !lacksPartition(err)
}

// unparsed recognises a bad value of a type such as ltree, which is reported as bad SQL. For an error in
// a trigger, the context starts with the trigger.
func unparsed(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == "42601" && strings.HasPrefix(server.Where, "COPY ")
}

func lacksPartition(err error) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && server.Code == "23514" && server.Routine == "ExecFindPartition"
}

// classify marks as permanent the errors that need someone to change the schema or a privilege. Once the
// server has admitted the job, only a wrong password is such a refusal: after a failed TLS handshake pgx
// tries plain text, which the server may refuse.
func classify(err error, admitted bool) error {
	switch {
	case hasState(err, "42P10"):
		err = fmt.Errorf("%w; add a primary key or unique constraint on the key's columns", err)
	case lacksPartition(err):
		err = fmt.Errorf("%s; create that partition, or a DEFAULT one, and the output will go on", explain(err))
	}
	if hasState(err, "0A", "28P01", "3D", "3F", "42", "55000") || !admitted && hasState(err, "28") {
		return dstream.Permanent(err)
	}
	return err
}

// explain adds what the server said of the key or column at fault.
func explain(err error) string {
	text := err.Error()
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		_, column, _ := strings.Cut(server.Where, ", column ")
		if column != "" {
			text += ": column " + column
		} else if server.Detail != "" {
			text += ": " + strings.TrimSuffix(server.Detail, ".")
		}
	}
	return strings.ToValidUTF8(text, "?")
}

// hasState reports whether err is from the server, with a SQLSTATE that starts with one of prefixes.
func hasState(err error, prefixes ...string) bool {
	server, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(server.Code, prefix) })
}
