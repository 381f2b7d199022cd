package main

import (
	"path/filepath"
	"time"

	"github.com/weirstream/weir/dstream"
	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/formats/columnar"
	"github.com/weirstream/weir/receivers"
	"github.com/weirstream/weir/sinks"
	"github.com/weirstream/weir/sinks/parquet"
)

type sale struct {
	At      time.Time
	Country string
	City    int64
	Amount  float64
}

func write(folder string, sink func(dir string) sinks.FileSink[sale]) func(sweep) {
	return func(s sweep) {
		generate(s, "sales", func(key, i int64) sale {
			at := placeOf(key)
			return sale{time.UnixMilli(i).UTC(), at.Country, at.City, float64(i%100_000) / 100}
		}).WriteTo(sink(filepath.Join(s.Folder, folder)))
	}
}

func read(folder string, format formats.Format[sale]) func(sweep) {
	return func(s sweep) { count(dstream.Read(s.Job, receivers.Files(filepath.Join(s.Folder, folder), format))) }
}

// Each case that reads needs the one that writes to have run. bench/wide makes the last three from write-json's files.
var files = map[string]func(sweep){
	"write-json": write("json", sinks.JSONLines[sale]), "read-json": read("json", formats.JSON[sale]()),
	"write-csv": write("csv", func(dir string) sinks.FileSink[sale] { return sinks.CSV[sale](dir) }), "read-csv": read("csv", formats.CSV[sale]()),
	"write-parquet": write("parquet", parquet.Files[sale]), "read-parquet": read("parquet", columnar.Parquet[sale]()),

	"read-one-file": read("one", formats.JSON[sale]()), "read-tiny-files": read("tiny", formats.JSON[sale]()),
	"read-gzip": read("gzip", formats.JSON[sale]()),
}
