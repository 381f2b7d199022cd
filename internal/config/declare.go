package config

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// builtIn returns the fields of Settings.
var builtIn = sync.OnceValue(func() []field {
	fields, err := declare(reflect.TypeFor[Settings](), field{name: "Settings"})
	if err != nil {
		panic(err)
	}
	return fields
})

// reserved are the names that belong to the command line itself, and to weir's own WEIR_* variables.
var reserved = []string{"config", "set", "print_config", "help", "secret", "cluster", "launch", "ui_token"}

// jobFields returns the fields of a job's config.
func jobFields[C any]() ([]field, error) {
	t := reflect.TypeFor[C]()
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("the job's config is a %v: make it a struct, or struct{} if it has no fields", t)
	}
	return declare(t, field{name: cmp.Or(t.Name(), "config"), ofJob: true})
}

// declare lists the fields of the struct t, which lies at parent.
func declare(t reflect.Type, parent field) ([]field, error) {
	var fields []field
	for member := range t.Fields() {
		found, err := declareMember(member, parent)
		if err != nil {
			return nil, err
		}
		fields = append(fields, found...)
	}
	return fields, nil
}

func declareMember(member reflect.StructField, parent field) ([]field, error) {
	t := member.Type
	f := parent.child(member)
	isSection := t.Kind() == reflect.Struct && !has[encoding.TextUnmarshaler](t)
	switch {
	case isSection && member.Anonymous:
		f.key = parent.key
		return declare(t, f)
	case !member.IsExported():
		return nil, fmt.Errorf("field %s is unexported, so it cannot be set or sent to workers: export it", f.name)
	case isSection:
		return declare(t, f)
	case t.Kind() == reflect.Map && !f.ofJob:
		var err error
		f.item = t.Elem()
		f.entry, err = declare(f.item, field{name: f.name})
		return []field{f}, err
	case t.Kind() == reflect.Slice && !has[encoding.TextUnmarshaler](t):
		f.item, f.isList = t.Elem(), true
	}
	if err := f.checkDeclaration(); err != nil {
		return nil, fmt.Errorf("field %s: %w", f.name, err)
	}
	if f.kind() != secretKind {
		return []field{f}, nil
	}
	path := f
	f.flag = ""
	path.key += "_file"
	path.flag, path.isPath = flagName(path.key), true
	return []field{f, path}, nil
}

func (f field) child(member reflect.StructField) field {
	key := cmp.Or(member.Tag.Get("key"), snakeCase(member.Name))
	child := field{
		name:  f.name + "." + member.Name,
		key:   strings.TrimPrefix(f.key+"."+key, "."),
		flag:  member.Tag.Get("flag"),
		ofJob: f.ofJob,
		index: slices.Concat(f.index, member.Index),
		tag:   member.Tag,
		item:  member.Type,
	}
	if child.ofJob && child.flag == "" {
		child.flag = flagName(child.key)
	}
	return child
}

var validKey = regexp.MustCompile(`^[\p{Ll}\p{Lo}\d_.]+$`)

func (f field) checkDeclaration() error {
	switch {
	case !validKey.MatchString(f.key):
		return fmt.Errorf("the key %q is not valid: use small letters, digits and underscores", f.key)
	case f.kind() == unsupported && has[encoding.TextUnmarshaler](f.item):
		return fmt.Errorf("%v has UnmarshalText but no MarshalText: add it, so that workers can be sent the value", f.item)
	case f.kind() == unsupported:
		return fmt.Errorf("%v is not supported: use a string, bool, number, duration, time, Secret, "+
			"a type with MarshalText and UnmarshalText, a slice of those, or a struct", f.item)
	}
	for _, tag := range []string{"min", "max"} {
		if bound := f.tag.Get(tag); bound != "" {
			if _, err := parse(f.item, bound); err != nil {
				return fmt.Errorf("the %s tag cannot be %q: %w", tag, bound, err)
			}
		}
	}
	return nil
}

// checkClashes refuses a job's field whose key, flag or variable is taken.
func checkClashes(job []field) error {
	const ours = "a built-in name"
	owners := map[string]string{}
	for _, key := range reserved {
		for _, name := range (field{key: key, flag: flagName(key)}).names() {
			owners[name] = ours
		}
	}
	for _, f := range builtIn() {
		section, _, _ := strings.Cut(f.key, ".")
		for _, name := range append(f.names(), section) {
			owners[name] = ours
		}
	}
	for _, f := range job {
		section, _, _ := strings.Cut(f.key, ".")
		for _, name := range append(f.names(), section) {
			if owner, taken := owners[name]; taken {
				return fmt.Errorf("field %s clashes with %s over %s: rename it, or give it a key tag", f.name, owner, name)
			}
		}
		for _, name := range f.names() {
			owners[name] = f.name
		}
	}
	return nil
}

func (f field) names() []string {
	if f.flag == "" {
		return []string{f.key, f.env()}
	}
	return []string{"--" + f.flag, f.key, f.env()}
}

var flagName = strings.NewReplacer("_", "-", ".", "-").Replace

var (
	afterWord    = regexp.MustCompile(`([\p{Ll}\d])(\p{Lu})`)
	afterAcronym = regexp.MustCompile(`(\p{Lu})(\p{Lu}(?:\p{Ll}{2}|[a-rt-z]))`) // but URLs is one word
)

// snakeCase turns MaxDelay into max_delay, and HTTPPort into http_port.
func snakeCase(name string) string {
	name = afterAcronym.ReplaceAllString(name, "${1}_$2")
	return strings.ToLower(afterWord.ReplaceAllString(name, "${1}_$2"))
}
