package sinks

import (
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

// maxFolderName is below the 255 bytes that file systems allow.
const maxFolderName = 200

// A level is one step of the path from the output folder to a row's file.
type level[T any] struct {
	value  func(T) string
	folder func(value string) string
	sample string // a folder like those that it makes
	err    error
}

// ByField adds a level of folders called NAME=VALUE, as Hive, Spark and DuckDB expect. The value is
// percent-encoded, so it cannot lead out of the folder; a very long one is cut and ends in its hash.
func (f FileSink[T]) ByField(name string, value func(T) string) FileSink[T] {
	return f.with(level[T]{value: value, sample: escapeName(name) + "=value", folder: func(value string) string {
		folder := escapeName(name) + "=" + escapeName(value)
		if len(folder) > maxFolderName {
			folder = fmt.Sprintf("%s~%016x", folder[:maxFolderName-17], xxh3.HashString(value))
		}
		return folder
	}})
}

// ByTime adds levels of folders named by each row's time in UTC. The layout is one of package time,
// with slashes between levels, such as "date=2006-01-02/hour=15".
func (f FileSink[T]) ByTime(layout string, at func(T) time.Time) FileSink[T] {
	l := level[T]{
		value:  func(row T) string { return at(row).UTC().Format(layout) },
		folder: func(value string) string { return value },
		sample: time.Now().UTC().Format(layout),
	}
	if !fs.ValidPath(layout) || strings.ContainsAny(layout, `\:`) {
		l.err = fmt.Errorf("the time layout %q is not a path within the output folder: write one like 2006/01/02", layout)
	}
	return f.with(l)
}

func (f FileSink[T]) with(l level[T]) FileSink[T] {
	f.levels = append(slices.Clip(f.levels), l)
	return f
}

func escapeName(text string) string {
	text = strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
	if trimmed, ok := strings.CutSuffix(text, "."); ok {
		return trimmed + "%2E" // Windows would drop the dot
	}
	return text
}

// A group is the rows for one folder, which is a slash-separated path below the output folder.
type group[T any] struct {
	folder string
	rows   []T
}

// group sorts rows into folders, keeping their order within each.
func (f FileSink[T]) group(rows []T) []group[T] {
	groups := []group[T]{{rows: rows}}
	for _, l := range f.levels {
		var finer []group[T]
		for _, g := range groups {
			finer = l.divide(finer, g)
		}
		groups = finer
	}
	return groups
}

// divide appends the subgroups of g to groups.
func (l level[T]) divide(groups []group[T], g group[T]) []group[T] {
	index := map[string]int{}
	for _, row := range g.rows {
		value := l.value(row)
		i, seen := index[value]
		if !seen {
			i, index[value] = len(groups), len(groups)
			groups = append(groups, group[T]{folder: g.folder + l.folder(value) + "/"})
		}
		groups[i].rows = append(groups[i].rows, row)
	}
	return groups
}
