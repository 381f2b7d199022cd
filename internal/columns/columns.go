// Package columns says which fields of a struct are the columns of a table, and finds them in a header.
package columns

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// A Column is one field of a struct, or of a struct embedded in it.
type Column struct {
	Name   string
	Type   reflect.Type
	Index  []int
	Offset uintptr
	// Optional says that a table may lack the column, or a value in it.
	Optional bool
}

// Has reports whether t is a struct that is made of columns, and not one value such as a time.
func Has(t reflect.Type) bool { return t.Kind() == reflect.Struct && !MarshalsItself(t) }

// MarshalsItself reports whether t has a text or JSON form of its own.
func MarshalsItself(t reflect.Type) bool {
	t = reflect.PointerTo(t)
	return t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) || t.Implements(reflect.TypeFor[json.Marshaler]()) ||
		t.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) || t.Implements(reflect.TypeFor[json.Unmarshaler]())
}

// Of lists the exported fields of a struct. Each is named by its tag under key, else its json tag,
// else its Go name. The name "-" leaves a field out, and the options optional, omitempty and
// omitzero make it optional.
func Of(t reflect.Type, key string) ([]Column, error) {
	if !Has(t) {
		return nil, fmt.Errorf("%v has no columns: use a struct with a field for each", t)
	}
	columns := fields(t, key, Column{})
	if len(columns) == 0 {
		return nil, fmt.Errorf("%v has no exported field to make a column of", t)
	}
	for i, column := range columns {
		if slices.ContainsFunc(columns[:i], func(c Column) bool { return c.Name == column.Name }) {
			return nil, fmt.Errorf("%v has two columns called %s: give one a %s tag", t, column.Name, key)
		}
	}
	return columns, nil
}

func fields(t reflect.Type, key string, outer Column) []Column {
	var columns []Column
	for field := range t.Fields() {
		tag := strings.Split(cmp.Or(field.Tag.Get(key), field.Tag.Get("json")), ",")
		column := Column{
			Name:     cmp.Or(tag[0], field.Name),
			Type:     field.Type,
			Index:    slices.Concat(outer.Index, field.Index),
			Offset:   outer.Offset + field.Offset,
			Optional: slices.ContainsFunc(tag[1:], makesOptional),
		}
		switch {
		case tag[0] == "-":
		case field.Anonymous && tag[0] == "" && Has(field.Type):
			columns = append(columns, fields(field.Type, key, column)...)
		case field.IsExported():
			columns = append(columns, column)
		}
	}
	return columns
}

func makesOptional(option string) bool {
	return option == "optional" || option == "omitempty" || option == "omitzero"
}

// Names lists the names of columns.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// Match gives the place in header of each column, or -1, and how many it found. A name that is
// spelt exactly is preferred to one that differs in letter case, spaces, hyphens or underscores. It
// is an error if no column is found, a required one is missing, or one is there twice.
func Match(columns []Column, header []string) (places []int, found int, err error) {
	var missing []string
	for _, column := range columns {
		matches := find(header, column.Name, strings.TrimSpace)
		if len(matches) == 0 {
			matches = find(header, column.Name, simplify)
		}
		if len(matches) == 0 {
			places = append(places, -1)
			if !column.Optional {
				missing = append(missing, column.Name)
			}
			continue
		}
		if len(matches) > 1 {
			err = fmt.Errorf("columns %d and %d are both called %s: rename one", matches[0]+1, matches[1]+1, column.Name)
		}
		places, found = append(places, matches[0]), found+1
	}
	switch {
	case found == 0:
		err = fmt.Errorf("none of the columns %s is among %s", quote(Names(columns)), quote(header))
	case len(missing) > 0:
		err = fmt.Errorf("there is no column %s among %s: add it, or tag its field optional", quote(missing), quote(header))
	}
	return places, found, err
}

func find(header []string, name string, form func(string) string) (places []int) {
	name = form(name)
	for i, heading := range header {
		if form(heading) == name {
			places = append(places, i)
		}
	}
	return places
}

func simplify(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' || r == '\ufeff' {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFC.String(name))
}

// quote lists names briefly, whatever a file has in their place.
func quote(names []string) string {
	const most = 20
	if len(names) > most {
		names = append(names[:most:most], "...")
	}
	return fmt.Sprintf("%.40q", names)
}
