package strictyaml

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

const (
	maxWordBytes = 64
	maxListed    = 20
)

var plainWord = regexp.MustCompile(`^[\pL\pN_ -]+$`)

// mention quotes text after a space, unless it could be a URL.
func mention(text string) string {
	if len(text) > 64 || !plainWord.MatchString(text) {
		return ""
	}
	return fmt.Sprintf(" %q", text)
}

// CheckKeys reports a node that is not a mapping, or that has a key outside known.
func CheckKeys(n *Node, known []string) error {
	return decoder{}.checkKeys(n, known)
}

func (d decoder) checkKeys(n *Node, known []string) error {
	if err := n.expectMapping(); err != nil {
		return err
	}
	for _, child := range n.Children {
		if !slices.Contains(known, child.Key) {
			return d.unknownKey(child, known)
		}
	}
	return nil
}

func (d decoder) unknownKey(n *Node, known []string) error {
	homes := map[string][]string{}
	if d.root != nil {
		findHomes(d.root, nil, n.parent.keys(), homes)
	}
	if home, ok := homes[n.Key]; ok {
		return n.Errorf("key %q is in the wrong place", n.Key).WithRemedy("put it %s", under(home))
	}
	if near := closest(n.Key, known); near != "" {
		return n.Errorf("unknown key%s", mention(n.Key)).WithRemedy("did you mean %q?", near)
	}
	// In {password: a,b} the rest of the password reads as a key with no value.
	if n.Kind == Null {
		return n.Errorf("unknown key, with no value").WithRemedy("remove it or, " + quoteRemedy)
	}
	err := n.Errorf("unknown key%s", mention(n.Key))
	if near := closest(n.Key, slices.Sorted(maps.Keys(homes))); near != "" {
		return err.WithRemedy("did you mean %q, %s?", near, under(homes[near]))
	}
	if len(known) == 0 {
		return err.WithRemedy("%s takes no keys", n.parent.label())
	}
	return err.WithRemedy("%s", Suggest(n.Key, known))
}

func under(home []string) string {
	if len(home) == 0 {
		return "at the top level"
	}
	return "under " + strings.Join(home, ".") + ":"
}

// findHomes notes, for each key below t, the block that takes it and is nearest to here.
func findHomes(t reflect.Type, path, here []string, homes map[string][]string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return
	}
	fields, keys := fieldsOf(t)
	for i, key := range keys {
		if old, ok := homes[key]; !ok || steps(path, here) < steps(old, here) {
			homes[key] = path
		}
		findHomes(fields[i].Type, append(slices.Clip(path), key), here, homes)
	}
}

// steps is the length of the walk between two blocks.
func steps(a, b []string) int {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	return len(a) + len(b)
}

// Suggest is the remedy for a word that is not among the choices. It does not repeat the word.
func Suggest(word string, choices []string) string {
	if near := closest(word, choices); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if len(choices) > maxListed {
		return fmt.Sprintf("use one of %s and %d more", strings.Join(choices[:maxListed], ", "), len(choices)-maxListed)
	}
	return "use one of " + strings.Join(choices, ", ")
}

// closest is the choice that word most likely misspells, shortens or lengthens, if there is one.
func closest(word string, choices []string) (best string) {
	if len(word) > maxWordBytes {
		return ""
	}
	word = strings.ToLower(word)
	limit := min(max(len(word)/3, 1), 3)
	for _, choice := range choices {
		if d := distance(word, strings.ToLower(choice)); d <= limit {
			best, limit = choice, d-1
		}
	}
	for _, choice := range choices {
		if best == "" && min(len(word), len(choice)) >= 4 && (strings.HasPrefix(choice, word) || strings.HasPrefix(word, choice)) {
			best = choice
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			change := old[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
