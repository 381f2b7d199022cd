package postgres

import (
	"database/sql/driver"
	"encoding"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-json"
)

// A textFunc appends an addressable value as PostgreSQL reads it. It returns nil for NULL; b is
// never nil. Tasks do not know the columns' types, so they write text and the server converts it.
type textFunc func(b []byte, v reflect.Value) ([]byte, error)

// errRaw is no failure. It says that a textFunc has appended the bytes of a Valuer, which are binary data
// for a bytea column and text for any other.
var errRaw = errors.New("raw bytes")

var arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// textOf returns the textFunc for a type, or nil if it has none.
func textOf(t reflect.Type) textFunc {
	if text := ownText(t); text != nil {
		return text
	}
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		return func(b []byte, v reflect.Value) ([]byte, error) { return strconv.AppendInt(b, v.Int(), 10), nil }
	case zero.CanUint():
		return func(b []byte, v reflect.Value) ([]byte, error) { return strconv.AppendUint(b, v.Uint(), 10), nil }
	case zero.CanFloat():
		bits := t.Bits()
		return func(b []byte, v reflect.Value) ([]byte, error) {
			return strconv.AppendFloat(b, v.Float(), 'f', -1, bits), nil
		}
	}
	switch t.Kind() {
	case reflect.Bool:
		return func(b []byte, v reflect.Value) ([]byte, error) { return strconv.AppendBool(b, v.Bool()), nil }
	case reflect.String:
		return func(b []byte, v reflect.Value) ([]byte, error) { return append(b, v.String()...), nil }
	case reflect.Pointer:
		return nullable(pointeeText(textOf(t.Elem())))
	case reflect.Slice:
		return nullable(listText(t.Elem()))
	case reflect.Array:
		return listText(t.Elem())
	case reflect.Map, reflect.Struct, reflect.Interface:
		return jsonText
	}
	return nil
}

// ownText returns the textFunc for a type that is more than its kind says, or nil.
func ownText(t reflect.Type) textFunc {
	switch reflect.New(t).Interface().(type) {
	case *time.Time:
		return func(b []byte, v reflect.Value) ([]byte, error) {
			return as[*time.Time](v).AppendFormat(b, "2006-01-02 15:04:05.999999Z07:00:00"), nil
		}
	case *time.Duration:
		return func(b []byte, v reflect.Value) ([]byte, error) {
			micros := time.Duration(v.Int()).Microseconds() // before version 15, each part must fit 32 bits
			return fmt.Appendf(b, "%+d hours %+d seconds %+d microseconds", micros/3600e6, micros%3600e6/1e6, micros%1e6), nil
		}
	case driver.Valuer:
		return valuerText
	case encoding.TextMarshaler:
		return func(b []byte, v reflect.Value) ([]byte, error) {
			text, err := as[encoding.TextMarshaler](v).MarshalText()
			return append(b, text...), err
		}
	case json.Marshaler:
		return jsonText
	}
	return nil
}

// as returns the address of v as a P.
func as[P any](v reflect.Value) P { return v.Addr().Interface().(P) }

func valuerText(b []byte, v reflect.Value) ([]byte, error) {
	value, err := as[driver.Valuer](v).Value()
	if err != nil || value == nil {
		return nil, err
	}
	if !driver.IsValue(value) {
		return nil, fmt.Errorf("its Value method returned a %T", value)
	}
	if raw, ok := value.([]byte); ok && raw != nil {
		return append(b, raw...), errRaw
	}
	plain := reflect.New(reflect.TypeOf(value)).Elem()
	plain.Set(reflect.ValueOf(value))
	return textOf(plain.Type())(b, plain)
}

func jsonText(b []byte, v reflect.Value) ([]byte, error) {
	text, err := json.Marshal(v.Addr().Interface())
	if err != nil || string(text) == "null" {
		return nil, err
	}
	return append(b, text...), nil
}

func pointeeText(text textFunc) textFunc {
	if text == nil {
		return nil
	}
	return func(b []byte, v reflect.Value) ([]byte, error) { return text(b, v.Elem()) }
}

// nullable writes nil as NULL.
func nullable(text textFunc) textFunc {
	if text == nil {
		return nil
	}
	return func(b []byte, v reflect.Value) ([]byte, error) {
		if v.IsNil() {
			return nil, nil
		}
		return text(b, v)
	}
}

// listText writes bytes as bytea, scalars as an array, and anything deeper as JSON.
func listText(element reflect.Type) textFunc {
	scalar := element
	if scalar.Kind() == reflect.Pointer {
		scalar = scalar.Elem()
	}
	switch kind := scalar.Kind(); {
	case ownText(scalar) != nil:
	case element.Kind() == reflect.Uint8:
		return func(b []byte, v reflect.Value) ([]byte, error) {
			return hex.AppendEncode(append(b, `\x`...), v.Bytes()), nil
		}
	case kind > reflect.Complex128 && kind != reflect.String:
		return jsonText
	}
	text := textOf(element)
	if text == nil {
		return nil
	}
	return func(b []byte, v reflect.Value) ([]byte, error) {
		b = append(b, '{')
		for i := range v.Len() {
			if i > 0 {
				b = append(b, ',')
			}
			switch with, err := text(b, v.Index(i)); {
			case errors.Is(err, errRaw):
				b = append(b, `"\\x`+hex.EncodeToString(with[len(b):])+`"`...)
			case err != nil:
				return nil, err
			case with == nil:
				b = append(b, "NULL"...)
			default:
				b = append(b, `"`+arrayEscaper.Replace(string(with[len(b):]))+`"`...)
			}
		}
		return append(b, '}'), nil
	}
}
