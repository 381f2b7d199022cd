package sinks

import (
	"bytes"
	"io"
	"iter"

	"github.com/goccy/go-json"
)

// JSONLines writes rows to .jsonl files in a folder, by the rules and struct tags of [encoding/json],
// except that HTML is not escaped.
func JSONLines[T any](dir string) FileSink[T] { return Files[T](dir, jsonFormat[T]{}) }

type jsonFormat[T any] struct{ concatenated }

func (jsonFormat[T]) Extension() string       { return ".jsonl" }
func (jsonFormat[T]) Header() ([]byte, error) { return nil, nil }

func (jsonFormat[T]) Encode(chunk []byte, rows []T) ([]byte, error) { return appendJSON(chunk, rows) }

// appendJSON appends a line for each row.
func appendJSON[T any](lines []byte, rows []T) ([]byte, error) {
	buf := bytes.NewBuffer(lines)
	encoder := json.NewEncoder(buf)
	encoder.SetEscapeHTML(false)
	for i := range rows {
		if err := encoder.Encode(&rows[i]); err != nil {
			return lines, err
		}
	}
	return buf.Bytes(), nil
}

// concatenated is the Write method of a format whose file is its header and then its chunks.
type concatenated struct{}

func (concatenated) Write(w io.Writer, header []byte, chunks iter.Seq[[]byte]) error {
	if _, err := w.Write(header); err != nil {
		return err
	}
	for chunk := range chunks {
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}
