package config

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cast"
	"github.com/spf13/viper"
)

// ReadFile decodes a config file. It calls viper's decoders directly, because a Viper would fold the
// case of operator names, split them at dots, and hide a misspelt key whose value is empty.
func ReadFile(path string) (map[string]any, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--config must name a readable file: %w", err)
	}
	decoder, err := viper.NewCodecRegistry().Decoder(strings.TrimPrefix(filepath.Ext(path), "."))
	if err != nil {
		return nil, fmt.Errorf("%s: the format is unknown: end the name in .yaml, .toml or .json", path)
	}
	tree := map[string]any{}
	if err := decoder.Decode(bytes.TrimPrefix(content, []byte("\uFEFF")), tree); err != nil {
		return nil, fmt.Errorf("%s: mend the syntax: %s", path, strings.Join(strings.Fields(err.Error()), " "))
	}
	return tree, nil
}

func (b *binding) setFile(path string) error {
	if path == "" {
		return nil
	}
	tree, err := ReadFile(path)
	if err != nil {
		return err
	}
	if err := b.setTree("", tree); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (b *binding) setTree(prefix string, tree map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		if err := b.setNode(prefix+name, tree[name]); err != nil {
			return err
		}
	}
	return nil
}

func (b *binding) setNode(key string, node any) error {
	p, unknown := b.find(key)
	children, isTree := asTree(node)
	switch {
	case unknown == nil && node == nil:
		return nil
	case unknown == nil && (!isTree || p.in == nil): // an entry may be named like a field
		texts, err := p.fileTexts(node)
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		return b.set(p, texts)
	case len(children) > 0, (isTree || node == nil) && b.isSection(key):
		return b.setTree(key+".", children)
	default:
		return unknown
	}
}

func asTree(node any) (map[string]any, bool) {
	switch node.(type) {
	case map[string]any, map[any]any:
		return cast.ToStringMap(node), true
	default:
		return nil, false
	}
}

func (b *binding) isSection(key string) bool {
	return slices.ContainsFunc(b.fields, func(f field) bool {
		return strings.HasPrefix(f.key+".", key+".") || (f.entry != nil && strings.HasPrefix(key, f.key+"."))
	})
}

func (f field) fileTexts(node any) ([]string, error) {
	items, isList := node.([]any)
	if !isList || !f.isList {
		items = []any{node}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		var err error
		if texts[i], err = f.fileText(item); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// fileText turns a decoded value back into text, unless decoding may have changed it: 010 and 1.10
// are not the text that was written, and a large number may have been rounded.
func (f field) fileText(node any) (string, error) {
	switch value := node.(type) {
	case string:
		return value, nil
	case nil, []any, map[string]any, map[any]any:
		return "", errors.New("write a single value here")
	}
	if f.kind() == stringKind || f.kind() == secretKind {
		return "", errors.New("the value is text: put it in quotes")
	}
	switch value := node.(type) {
	case time.Time:
		return value.Format(time.RFC3339Nano), nil
	case float64:
		if f.kind() != floatKind && math.Abs(value) >= 1<<53 {
			return "", errors.New("so large a number may be rounded: put it in quotes")
		}
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	default:
		return fmt.Sprint(value), nil
	}
}
