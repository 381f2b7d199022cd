package postgres

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-json"
)

// A part is a header line in JSON, then a line for each row in COPY's text format. The header lets a
// later build, whose struct may differ, publish what an earlier one committed.
type header struct {
	Version int
	Fields  []fieldName
}

const partVersion = 1

// A fieldName says which column a field goes to.
type fieldName struct {
	Name   string
	Tagged bool // Name is the column's, to the letter
}

// A layout is how a struct becomes a line.
type layout struct {
	header []byte
	paths  [][]int // of the fields, as for [reflect.Value.FieldByIndex]
	texts  []textFunc
}

func layoutOf(t reflect.Type) (l layout, err error) {
	h := header{Version: partVersion}
	if t.Kind() == reflect.Struct {
		err = l.addFields(t, nil, &h)
	}
	if err != nil {
		return l, err
	}
	if len(h.Fields) == 0 {
		return l, fmt.Errorf("rows for PostgreSQL must be structs with exported fields, and %s is not; map the stream to one", t)
	}
	l.header, err = json.Marshal(h)
	return l, err
}

func (l *layout) addFields(t reflect.Type, prefix []int, h *header) error {
	for field := range t.Fields() {
		name, option, _ := strings.Cut(field.Tag.Get("db"), ",")
		path := slices.Concat(prefix, field.Index)
		if field.Anonymous && field.Tag.Get("db") == "" && field.Type.Kind() == reflect.Struct && ownText(field.Type) == nil {
			if err := l.addFields(field.Type, path, h); err != nil {
				return err
			}
			continue
		}
		if !field.IsExported() || name == "-" {
			continue
		}
		text := textOf(field.Type)
		if option == "json" {
			text = jsonText
		}
		if text == nil {
			return fmt.Errorf("field %s of %s is a %s, which PostgreSQL has no type for; leave it out with the tag `db:\"-\"`", field.Name, t, field.Type)
		}
		l.paths, l.texts = append(l.paths, path), append(l.texts, text)
		h.Fields = append(h.Fields, fieldName{Name: cmp.Or(name, field.Name), Tagged: name != ""})
	}
	return nil
}

func (l *layout) appendRow(b []byte, row reflect.Value) ([]byte, error) {
	for i, text := range l.texts {
		with, err := text(b, row.FieldByIndex(l.paths[i]))
		switch {
		case errors.Is(err, errRaw):
			b = escapeRaw(with, len(b))
		case err != nil:
			return nil, fmt.Errorf("field %s: %w", row.Type().FieldByIndex(l.paths[i]).Name, err)
		case with == nil:
			b = append(b, `\N`...)
		default:
			b = escape(with, len(b))
		}
		b = append(b, '\t')
	}
	b[len(b)-1] = '\n'
	return b, nil
}

var (
	copyEscaper   = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`, "\x00", `\000`)
	copyUnescaper = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r", `\000`, "\x00")
)

// escape makes b[from:] one field of a line.
func escape(b []byte, from int) []byte {
	for _, c := range b[from:] {
		if c < ' ' || c == '\\' {
			return append(b[:from], copyEscaper.Replace(string(b[from:]))...)
		}
	}
	return b
}

// escapeRaw is escape, but writes the first character in COPY's hexadecimal form, which no other field starts with.
func escapeRaw(b []byte, from int) []byte {
	raw := string(b[from:])
	_, first := utf8.DecodeRuneInString(raw)
	b = b[:from]
	for i := range first {
		b = fmt.Appendf(b, `\x%02x`, raw[i])
	}
	return append(b, copyEscaper.Replace(raw[first:])...)
}

// asBytea rewrites a field from escapeRaw, and leaves any other as it is.
func asBytea(field string) string {
	var first []byte
	for ; strings.HasPrefix(field, `\x`); field = field[4:] {
		first = append(first, field[2:4]...)
	}
	if first == nil {
		return field
	}
	return fmt.Sprintf(`\\x%s%x`, first, copyUnescaper.Replace(field))
}

// joinFor joins lines, and gives the raw fields of binary columns the form of a bytea.
func joinFor(columns []column, lines [][]byte) (data []byte) {
	if !slices.ContainsFunc(columns, func(c column) bool { return c.Binary }) {
		return bytes.Join(lines, nil)
	}
	for _, line := range lines {
		for i, field := range strings.Split(string(line[:len(line)-1]), "\t") {
			if columns[i].Binary {
				field = asBytea(field)
			}
			data = append(append(data, field...), '\t')
		}
		data[len(data)-1] = '\n'
	}
	return data
}
