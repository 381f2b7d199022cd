package config

import (
	"maps"
	"reflect"
	"strings"
)

// Changes returns the keys whose values in s differ from those in old, each with its new value.
func Changes(old, s Settings) map[string]string {
	named := map[string]Operator{}
	maps.Copy(named, s.Operators)
	maps.Copy(named, old.Operators)
	changes := map[string]string{}
	note := func(key string, f field, now, before reflect.Value) {
		if text := f.text(now); text != f.text(before) {
			changes[key] = text
		}
	}
	now, before := reflect.ValueOf(&s).Elem(), reflect.ValueOf(&old).Elem()
	for _, f := range builtIn() {
		if f.entry == nil {
			note(f.key, f, now, before)
		}
		for _, inner := range f.entry {
			for name := range named {
				note(f.key+"."+name+"."+inner.key, inner, f.entryCopy(now, name), f.entryCopy(before, name))
			}
		}
	}
	return changes
}

// Text returns the value of a key as a user would write it, or "" if there is no such key.
func Text(s Settings, key string) string {
	b := bindSettings(&s)
	p, err := b.find(key)
	switch {
	case err != nil:
		return ""
	case p.in != nil:
		return p.text(p.in.entryCopy(b.settings, p.named))
	}
	return p.text(b.settings)
}

func (f field) text(root reflect.Value) string {
	texts, _ := f.texts(root) // the types of the settings always format
	return strings.Join(texts, ",")
}
