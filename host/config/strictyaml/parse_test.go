package strictyaml

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestMerges(t *testing.T) {
	root, err := Parse("f", "a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2, z: 2}\nc:\n  x: 3\n  <<: [*b, {z: 4, w: 4}]\n")
	if err != nil {
		t.Fatal(err)
	}
	var got map[string]map[string]int
	if err := Decode(root, &got); err != nil {
		t.Fatal(err)
	}
	if want := map[string]int{"x": 3, "y": 2, "z": 2, "w": 4}; !reflect.DeepEqual(got["c"], want) {
		t.Errorf("got %v, want %v", got["c"], want)
	}
	if n := root.Nearest("c.y"); n.String() != "f:2:16" || n.label() != "c.y" {
		t.Errorf("c.y is %s at %s", n.label(), n.Place)
	}
}

func TestRefusedDocuments(t *testing.T) {
	doubling := "a0: &a0 [x, x]\n"
	for i := 1; i < 25; i++ {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for _, c := range [][2]string{
		{doubling, "over the limit"},
		{"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 20) + "]", "over the limit"},
		{"a: &a [*a]", "refers to itself"},
		{"a: &a {<<: *a}", "refers to itself"},
		{strings.Repeat("[", 1<<20), "depth"},
		{strings.Repeat("- ", 1<<10), "depth"},
		{"a: {<<: 1}", "takes a block"},
		{"a:\n  b:\u00a01\n  c: 2", "f:2:5: invalid YAML near a non-breaking space"},
		{"```yaml\na: 1\n```", "code fence"},
		{"[a]: 1", "must be plain text"},
		{"a: 'open\nb: 1\n", "from line 1"},
	} {
		if _, err := Parse("f", c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.30q: got %v, want %s", c[0], err, c[1])
		}
	}
}

func TestJSONEscapes(t *testing.T) {
	root, err := Parse("f", `{"a": "\ud83d\uDE00 \\ud83d\\ude00 \u00e9\/"}`)
	if err != nil || root.Child("a").Text != `😀 \ud83d\ude00 é/` {
		t.Errorf("got %+v, %v", root.Child("a"), err)
	}
}

func TestClosest(t *testing.T) {
	choices := []string{"user", "url", "url_env", "chunk_size", "chunk_size_memory_mb"}
	for word, want := range map[string]string{
		"uri": "url", "URL": "url", "url-env": "url_env", "chunkSize": "chunk_size", "chunk_size_memory_md": "chunk_size_memory_mb",
		"username": "user", "host": "",
	} {
		if got := closest(word, choices); got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
