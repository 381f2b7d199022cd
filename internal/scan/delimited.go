package scan

import (
	"errors"
	"strings"
)

// Delimited records follow RFC 4180, with the freedom that spreadsheets take: CR, LF or CRLF ends a
// record, spaces around a field mean nothing, and a quote is special only at the start of a field.
// Package encoding/csv cannot serve here: it allocates for each record, does not find records
// without decoding them, and lets one unclosed quote swallow the rest of the input.

var errQuote = errors.New(`a quoted value is not closed, or has a quote in it that is not doubled ("")`)

// DelimitedLen returns the length, with its line ending, of the record that starts text, or 0 if
// that takes more text. A record whose quotes are broken ends with the line where they break open,
// so that the lines after it are still read.
func DelimitedLen(text string, delimiter byte, ended bool) int {
	quoting := true
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c > '"':
		case c == '\n':
			return i + 1
		case c == '\r' && i+1 < len(text):
			if text[i+1] != '\n' {
				return i + 1
			}
		case c == '"' && quoting && startsField(text[:i], delimiter):
			_, n, ok := quoted(text[i:], delimiter)
			switch {
			case i+n == len(text) && !ended:
				return 0
			case ok:
				i += n - 1
			default:
				quoting = false
			}
		}
	}
	if ended {
		return len(text)
	}
	return 0
}

// areLines reports whether the records of text are simply its lines.
func areLines(text string) bool {
	if strings.Contains(text, `"`) {
		return false
	}
	returns := strings.Count(text, "\r")
	return returns == 0 || returns == strings.Count(text, "\r\n")
}

// startsField reports whether only padding has come since the last field of a record ended.
func startsField(before string, delimiter byte) bool {
	before = trimRight(before)
	return before == "" || before[len(before)-1] == delimiter
}

// quoted reads the quoted field that starts text. It returns what lies between the quotes, how far
// it read, and whether the field is closed and followed by a delimiter or the end of the record.
func quoted(text string, delimiter byte) (inner string, n int, ok bool) {
	for n = 1; ; n++ {
		i := strings.IndexByte(text[n:], '"')
		if i < 0 {
			return "", len(text), false
		}
		if n += i + 1; n == len(text) || text[n] != '"' {
			break
		}
	}
	rest := trimLeft(text[n:])
	ok = rest == "" || rest[0] == delimiter || rest[0] == '\n' || rest[0] == '\r'
	return text[1 : n-1], len(text) - len(rest), ok
}

// AppendFields appends the values of one record, which has no line ending, to fields. It stops
// once there are most of them.
func AppendFields(fields []string, record string, delimiter byte, most int) ([]string, error) {
	for {
		record = trimLeft(record)
		n := 0
		if record != "" && record[0] == '"' {
			inner, length, ok := quoted(record, delimiter)
			if n = length; !ok || n < len(record) && record[n] != delimiter {
				return fields, errQuote
			}
			fields = append(fields, strings.ReplaceAll(strings.ReplaceAll(inner, `""`, `"`), "\r\n", "\n"))
		} else {
			for n < len(record) && record[n] != delimiter {
				n++
			}
			fields = append(fields, trimRight(record[:n]))
		}
		if n == len(record) || len(fields) == most {
			return fields, nil
		}
		record = record[n+1:]
	}
}

func trimLeft(s string) string {
	for s != "" && s[0] == ' ' {
		s = s[1:]
	}
	return s
}

func trimRight(s string) string {
	for s != "" && s[len(s)-1] == ' ' {
		s = s[:len(s)-1]
	}
	return s
}
