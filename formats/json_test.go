package formats_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weirstream/weir/formats"
)

func TestJSONAsPeopleSaveIt(t *testing.T) {
	text := "\ufeff" + `{"date":"2024-01-31T00:00:00Z","region":"EU","amount":12.5}` + "\r\n \n" +
		`{"Amount":1.25e1,"more":[{}],"region":"E\u0055","date":"31\/01\/2024"}`
	for _, format := range []formats.Format[sale]{formats.JSON[sale](), formats.CSVOrJSON[sale]()} {
		require.Equal(t, []sale{oneSale, oneSale}, readClean(t, format, text))
	}
	require.Equal(t, []sale{{}, {}}, readClean(t, formats.JSON[sale](), "{}\n"+`{"amount":0}`))
	require.Equal(t, [][]int{{1}, nil}, readClean(t, formats.JSON[[]int](), "[1]\nnull"))
}

func TestJSONIsValidatedWhole(t *testing.T) {
	decode := formats.JSON[sale]().NewDecoder()
	for record, message := range map[string]string{
		`{"region":"EU","skipped":tru}`:   "not valid JSON",
		`{"region":"EU","skipped":"\x"}`:  "not valid JSON",
		`{"region":"EU"} {"region":"US"}`: "not valid JSON",
		`{"region":"EU"`:                  "not valid JSON",
		"{\"region\":\"\xe9\"}":           "UTF-8",
		`{"amount":"12"}`:                 "mount",
		`{"date":"01/02/2024"}`:           "DayFirst or MonthFirst",
		`{"date":45322}`:                  "not a date",
		`{"total":1}`:                     "none of the keys",
		`[{"region":"EU"}]`:               "not a JSON object",
		`null`:                            "not a JSON object",
		``:                                "not a JSON object",
	} {
		row, err := decode([]byte(record))
		require.ErrorContains(t, err, message, record)
		require.Zero(t, row)
	}
}

func TestJSONWithABadFirstLineIsNotTakenForCSV(t *testing.T) {
	rows, bad, err := read(t, formats.CSVOrJSON[sale](), "// exported\n"+`{"region":"EU"}`)
	require.NoError(t, err)
	require.Equal(t, []sale{{Region: "EU"}}, rows)
	require.Len(t, bad, 1)
}

// The pieces make lines that are bad alone, but that would fit together as elements of an array.
func TestJSONLinesDecodeAsTheyWouldOneByOne(t *testing.T) {
	pieces := []string{
		`{"region":"EU"}`, `{"region":"E\u0055","amount":1}`, `{}`, `{"other":1}`, `{"date":"31/01/2024"}`, `{"amount":"1"}`,
		`{"region":"a"},{"region":"b"}`, `{"region":"c","x":[{}`, `{}]}`, `{"region":"d}`, `{e"}`, `{"region":"f","x":{}`, `{}}`,
		`{"region":"g","x":"}`, `{"}`, `{"region":"h","}`, `{":1}`, `null`,
	}
	format := formats.JSON[sale]()
	rapid.Check(t, func(rt *rapid.T) {
		lines := rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 4).Draw(rt, "lines")
		sameAsOneByOne(t, format, lines)
	})
	for pair := range slices.Chunk(pieces[7:17], 2) { // two rows in one line, and one row in two
		sameAsOneByOne(t, format, append([]string{pieces[6]}, pair...))
	}
}

func sameAsOneByOne(t *testing.T, format formats.Format[sale], lines []string) {
	var want []sale
	for _, line := range lines {
		if row, err := format.NewDecoder()([]byte(line)); err == nil {
			want = append(want, row)
		}
	}
	rows, bad, err := read(t, format, strings.Join(lines, "\n")+"\n")
	require.NoError(t, err)
	require.Equal(t, want, rows, lines)
	require.Len(t, bad, len(lines)-len(want), lines)
}

func TestJSONStringsOutliveTheBuffersThatTheyWereReadFrom(t *testing.T) {
	var text strings.Builder
	var want []sale
	for i := range 60_000 {
		want = append(want, sale{Region: fmt.Sprint("region ", i)})
		fmt.Fprintf(&text, `{"region":%q`, want[i].Region)
		if i%25_000 == 20_000 {
			text.WriteString(`,"tags":[]`) // for a while, lines are decoded one by one
		}
		text.WriteString("}\n")
	}
	require.Equal(t, want, readClean(t, formats.JSON[sale](), text.String()))
}
