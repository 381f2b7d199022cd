package scan_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weirstream/weir/internal/scan"
)

var seeds = []string{"a,b\n1,2", "\"a\r\n\"\"b\",,\"\"\r\nc\n", "\"open,a\nb,\"c\"\n", "a\rb\r\"c\" ,d\"\n"}

func FuzzFieldsAgreeWithEncodingCSV(f *testing.F) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		reader := csv.NewReader(strings.NewReader(text))
		reader.FieldsPerRecord = -1
		want, err := reader.ReadAll()
		if err != nil || strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), " \r") {
			t.Skip("not RFC 4180, or it has padding or a lone CR, which are read differently on purpose")
		}
		var got [][]string
		for text != "" {
			n := scan.DelimitedLen(text, ',', true)
			if record := scan.TrimEnding(text[:n]); record != "" {
				fields, err := scan.AppendFields(nil, record, ',', len(record)+1)
				require.NoError(t, err)
				got = append(got, fields)
			}
			text = text[n:]
		}
		require.Equal(t, want, got)
	})
}

func records(t *testing.T, text string) (rows []string) {
	body := scan.Body[string]{Delimiter: ',', Decode: func(record string, row *string) error { *row = record; return nil }}
	require.NoError(t, scan.Spec[string]{}.ScanBody(strings.NewReader(text), int64(len(text)), body, false, func(r []string, _ []scan.Bad) error {
		rows = append(rows, r...)
		return nil
	}))
	return rows
}

func FuzzCuttingAtEndsChangesNoRecord(f *testing.F) {
	for _, seed := range seeds {
		f.Add(seed, uint8(3), uint8(9))
	}
	f.Fuzz(func(t *testing.T, text string, step, written uint8) {
		var targets []int64
		for target := 1; target <= len(text); target += int(step) + 1 {
			targets = append(targets, int64(target))
		}
		// The ends found while a file is half written must still be ends when it is whole.
		ends, _, err := scan.Ends(strings.NewReader(text[:min(int(written), len(text))]), ',', false, targets)
		require.NoError(t, err)
		var got []string
		var start int64
		for _, end := range append(ends, int64(len(text))) {
			got, start = append(got, records(t, text[start:end])...), end
		}
		require.Equal(t, records(t, text), got)
	})
}
