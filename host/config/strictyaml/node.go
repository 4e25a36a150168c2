// Package strictyaml reads YAML into structs, refusing unknown keys. Every error starts with
// file:line:column, and none repeats text that could be a URL or a password.
package strictyaml

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rivet-export/rivet/sdk/fail"
)

// Kind is the shape of a value.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Scalar
	List
	Mapping
)

// Place is a position in a file.
type Place struct {
	File         string
	Line, Column int
}

func (p Place) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Errorf makes a permanent error that starts with p.
func (p Place) Errorf(format string, args ...any) *fail.Error {
	return fail.Permanent.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// Node is a value with its aliases and merges expanded. No two nodes share a child.
type Node struct {
	// Place is that of the key, for a node that has one.
	Place
	Kind Kind
	// Key is set on the children of a mapping.
	Key      string
	Text     string
	Children []*Node

	parent *Node
}

// Child is the value of a mapping's key, or nil.
func (n *Node) Child(key string) *Node {
	if n == nil || n.Kind != Mapping {
		return nil
	}
	for _, child := range n.Children {
		if child.Key == key {
			return child
		}
	}
	return nil
}

// IsSet reports whether n exists and is not null.
func (n *Node) IsSet() bool { return n != nil && n.Kind != Null }

// Take removes a mapping's key and returns its value, or nil.
func (n *Node) Take(key string) *Node {
	child := n.Child(key)
	if child != nil {
		n.Children = slices.DeleteFunc(n.Children, func(c *Node) bool { return c == child })
	}
	return child
}

// Nearest follows a dotted path as far as it exists. Its last key may itself hold dots.
func (n *Node) Nearest(path string) *Node {
	if child := n.Child(path); child != nil {
		return child
	}
	first, rest, _ := strings.Cut(path, ".")
	if child := n.Child(first); child != nil {
		return child.Nearest(rest)
	}
	return n
}

// All is every node at a dotted path, going through each item of the lists on the way.
func (n *Node) All(path string) (found []*Node) {
	switch {
	case n == nil:
		return nil
	case path == "":
		return []*Node{n}
	case n.Kind == List:
		for _, item := range n.Children {
			found = append(found, item.All(path)...)
		}
		return found
	}
	first, rest, _ := strings.Cut(path, ".")
	return n.Child(first).All(rest)
}

// keys lead from the root to n.
func (n *Node) keys() []string {
	switch {
	case n.parent == nil:
		return nil
	case n.parent.Kind == List:
		return n.parent.keys()
	}
	return append(n.parent.keys(), n.Key)
}

// label is what an error calls n.
func (n *Node) label() string {
	switch {
	case n.parent == nil:
		return "the file"
	case n.parent.Kind == List:
		return "an item of " + n.parent.label()
	case n.parent.parent == nil || n.parent.parent.Kind == List:
		return n.Key
	}
	return n.parent.label() + "." + n.Key
}
