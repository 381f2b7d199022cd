package state

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/weirstream/weir/internal/codec"
	"github.com/weirstream/weir/internal/table"
)

// A Readable is a [Def] as queries see it.
type Readable interface {
	// Types returns the types of its keys and values.
	Types() (key, value reflect.Type)
	// ParseKey encodes a key that is given as the text of a string, or else as JSON.
	ParseKey(text string) ([]byte, error)
	// Key decodes a key.
	Key(encoded []byte) any
	// Read returns the selected entries of groups that no task is using, as an Arrow IPC stream.
	Read(groups []*Group, s Selection) ([]byte, error)
	// Count returns how many entries the groups have.
	Count(groups []*Group) int64
}

// A Selection is the entry of one encoded key or, if Limit is positive, any entries up to that many.
type Selection struct {
	Key   []byte
	Limit int
}

// Main returns the map that queries read, which is the first.
func (l *Layout) Main() Readable { return l.defs[0].(Readable) }

// Types implements [Readable].
func (d *Def[K, V]) Types() (key, value reflect.Type) {
	return reflect.TypeFor[K](), reflect.TypeFor[V]()
}

// ParseKey implements [Readable].
func (d *Def[K, V]) ParseKey(text string) ([]byte, error) {
	var key K
	if value := reflect.ValueOf(&key).Elem(); value.Kind() == reflect.String {
		value.SetString(text)
		return d.EncodeKey(key), nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if !json.Valid([]byte(text)) || decoder.Decode(&key) != nil {
		example, _ := json.Marshal(*new(K)) // it is only a hint
		return nil, fmt.Errorf("%q is not a key of type %T; write it as JSON, like %s", text, key, example)
	}
	return d.EncodeKey(key), nil
}

// EncodeKey returns a key as a [Selection] holds it.
func (d *Def[K, V]) EncodeKey(key K) []byte { return d.keys.Append(nil, &key) }

// Key implements [Readable].
func (d *Def[K, V]) Key(encoded []byte) any {
	var key K
	d.keys.Decode(string(encoded), &key)
	return key
}

// Read implements [Readable].
func (d *Def[K, V]) Read(groups []*Group, s Selection) (_ []byte, err error) {
	var rows []table.Pair[K, V]
	packer, read := table.NewPacker(d.keys), d.appendEntry
	if s.Limit > 0 {
		read = d.appendEntries
	}
	for _, g := range groups {
		if m, ok := g.maps[d.index].(*Map[K, V]); ok {
			if rows, err = read(rows, m, packer, s); err != nil {
				return nil, err
			}
		}
	}
	record, err := d.rows.Encode(rows)
	if err != nil {
		return nil, err
	}
	return codec.Marshal(nil, record)
}

func (d *Def[K, V]) appendEntry(dst []table.Pair[K, V], m *Map[K, V], packer *table.Packer[K], s Selection) ([]table.Pair[K, V], error) {
	key := packer.PackOne(d.Key(s.Key).(K))
	if ids := m.table.Find(key); ids[0] != table.Missing {
		return table.AppendRows(dst, &m.table, packer, []table.ID{ids[0]}), nil
	}
	if m.pages == nil {
		return dst, nil
	}
	number := make([]int32, 1)
	key.Pages(number, len(m.pages.all))
	page, err := d.appendPage(nil, m.pages, int(number[0]))
	page = slices.DeleteFunc(page, func(row table.Pair[K, V]) bool { return !bytes.Equal(d.EncodeKey(row.Key), s.Key) })
	return append(dst, page...), err
}

func (d *Def[K, V]) appendEntries(dst []table.Pair[K, V], m *Map[K, V], packer *table.Packer[K], s Selection) (_ []table.Pair[K, V], err error) {
	for ids := range m.table.Vectors() {
		if len(dst) >= s.Limit {
			break
		}
		dst = table.AppendRows(dst, &m.table, packer, ids)
	}
	for number := 0; m.pages != nil && number < len(m.pages.all) && len(dst) < s.Limit && err == nil; number++ {
		dst, err = d.appendPage(dst, m.pages, number)
	}
	return dst[:min(len(dst), s.Limit)], err
}

// appendPage appends the entries of a page that is on disk, and leaves it there.
func (d *Def[K, V]) appendPage(dst []table.Pair[K, V], p *pages, number int) ([]table.Pair[K, V], error) {
	if page := p.all[number]; page.read || page.keys == 0 {
		return dst, nil
	}
	dst, _, err := d.getPage(dst, p, number)
	return dst, err
}

// Count implements [Readable].
func (d *Def[K, V]) Count(groups []*Group) (n int64) {
	for _, g := range groups {
		if m := g.maps[d.index]; m != nil {
			n += m.size().Keys
		}
	}
	return n
}

// Decode appends the entries of a record that Read made.
func (d *Def[K, V]) Decode(dst []table.Pair[K, V], record arrow.Record) ([]table.Pair[K, V], error) {
	reader, err := d.rows.Reader(record)
	if err != nil {
		return nil, err
	}
	had := len(dst)
	dst = append(dst, make([]table.Pair[K, V], reader.Len())...)
	return dst, reader.Read(dst[had:], 0)
}
