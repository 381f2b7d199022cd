package cell

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unsafe"
)

type whole interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

func integer[N whole](style Style) func(string) (N, error) {
	bits, signed := 8*int(unsafe.Sizeof(N(0))), N(0)-1 < 0
	parse := func(text string) (N, error) {
		if signed && bits == strconv.IntSize { // Atoi is twice as fast
			n, err := strconv.Atoi(text)
			return N(n), err
		}
		if signed {
			n, err := strconv.ParseInt(text, 10, bits)
			return N(n), err
		}
		n, err := strconv.ParseUint(text, 10, bits)
		return N(n), err
	}
	style.DoubtPoint = true // nobody writes 1 as 1.000
	return func(text string) (N, error) {
		if n, err := parse(text); err == nil {
			return n, nil
		}
		number, err := style.plain(text)
		if err != nil {
			return 0, err
		}
		digits, fraction, _ := strings.Cut(number, ".")
		n, err := parse(digits)
		if err != nil || strings.Trim(fraction, "0") != "" {
			return 0, fmt.Errorf("%.40q is not a whole number that fits %T", text, n)
		}
		return n, nil
	}
}

func float[N float32 | float64](style Style) func(string) (N, error) {
	bits := 8 * int(unsafe.Sizeof(N(0)))
	return func(text string) (N, error) {
		number, err := style.plain(text)
		if err != nil {
			return 0, err
		}
		n, err := strconv.ParseFloat(number, bits)
		if err != nil {
			return 0, fmt.Errorf("%.40q is not a number that fits %T", text, N(0))
		}
		return N(n), nil
	}
}

// The spellings of a number for each decimal mark, once marks has been applied. Groups are of three
// digits, or of two ahead of the last three, as in India.
var (
	marks     = strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "'", " ", "\u2019", " ")
	withPoint = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}([, ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?([eE][-+]?\d+)?$`)
	withComma = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}([. ]\d{3})+)(,\d+)?([eE][-+]?\d+)?$`)
	fromPoint = strings.NewReplacer(",", "", " ", "")
	fromComma = strings.NewReplacer(".", "", " ", "", ",", ".")
)

// plain rewrites a number as package strconv wants it.
func (s Style) plain(text string) (string, error) {
	if s.isPlain(text) {
		return text, nil
	}
	number := marks.Replace(text)
	point := s.Decimal != ',' && withPoint.MatchString(number)
	comma := s.Decimal != '.' && withComma.MatchString(number)
	switch {
	case point && comma && strings.ContainsAny(number, ",."):
		return "", fmt.Errorf("%.40q may have a decimal mark or a thousands mark: set the option DecimalPoint or DecimalComma", text)
	case point:
		return fromPoint.Replace(number), nil
	case comma:
		return fromComma.Replace(number), nil
	}
	return "", fmt.Errorf("%.40q is not a number such as -1234%c5", text, cmp.Or(s.Decimal, '.'))
}

// isPlain reports whether text has only digits, signs, exponents and a point that is beyond doubt.
func (s Style) isPlain(text string) bool {
	points := 0
	for i := range len(text) {
		switch c := text[i]; {
		case c >= '0' && c <= '9', c == '-', c == '+', c == 'e', c == 'E':
		case c != '.', s.Decimal == ',', s.Decimal == 0 && s.DoubtPoint && len(text)-i == len(".234"):
			return false
		default:
			points++
		}
	}
	return points <= 1
}
