package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

var (
	unfitPolicies = map[string]pluginv1.Unfit{"null": pluginv1.Unfit_UNFIT_NULL, "clamp": pluginv1.Unfit_UNFIT_CLAMP}
	// schemaPrefix matches the first part of schema.name, in double quotes or not.
	schemaPrefix = regexp.MustCompile(`^(?:(?:"[^"]*")+|[^".]+)\.`)
)

func (b block) columns(k exportKeys) Columns {
	b.atMostOne("include_columns", "exclude_columns")
	b.checkColumnList("include_columns", k.IncludeColumns, false)
	b.checkColumnList("exclude_columns", k.ExcludeColumns, true)
	return Columns{
		Include:   k.IncludeColumns,
		Exclude:   k.ExcludeColumns,
		Overrides: b.overrides(k.Columns, k.Table),
		OnUnfit:   unfitPolicies[k.OnUnrepresentable],
	}
}

func (b block) checkColumnList(key string, names []string, mayBeEmpty bool) {
	if names != nil && len(names) == 0 && !mayBeEmpty {
		b.refuse(key, "%s lists no columns", key).WithRemedy("name at least one, or remove the key")
	}
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name] {
			b.refuse(key, "%s lists %q twice", key, name).WithRemedy("list it once")
			return
		}
		seen[name] = true
	}
}

func (b block) overrides(spellings map[string]string, table string) map[string]column.Type {
	if len(spellings) == 0 {
		return nil
	}
	bare, qualified := map[string]column.Type{}, map[string]column.Type{}
	for _, key := range slices.Sorted(maps.Keys(spellings)) {
		t, err := column.ParseOverride(spellings[key])
		name, ofTable := cutTable(key, table)
		_, repeated := qualified[name]
		switch {
		case err != nil:
			b.refuse("columns."+key, "columns.%s: %w", key, err)
		case !strings.Contains(key, "."):
			bare[key] = t
		case table == "":
			b.refuse("columns."+key, "the override %q names a table, but the export reads a query", key).WithRemedy("use the column's name alone")
		case !ofTable:
			b.refuse("columns."+key, "the override %q is not for table %s", key, table).WithRemedy("remove it, or use the column's name alone")
		case repeated:
			b.refuse("columns."+key, "column %q has two overrides that name its table", name).WithRemedy("keep one of them")
		default:
			qualified[name] = t
		}
		if b.err != nil {
			return nil
		}
	}
	maps.Copy(bare, qualified)
	return bare
}

// cutTable takes table, with or without its schema, off the front of key.
func cutTable(key, table string) (name string, found bool) {
	for _, spelling := range []string{table, schemaPrefix.ReplaceAllString(table, "")} {
		for _, prefix := range []string{spelling + ".", strings.ReplaceAll(spelling, `"`, "") + "."} {
			if len(key) > len(prefix) && strings.EqualFold(key[:len(prefix)], prefix) {
				return key[len(prefix):], true
			}
		}
	}
	return "", false
}
