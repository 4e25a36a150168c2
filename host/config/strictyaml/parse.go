package strictyaml

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

// The limits on a document, counted with its aliases expanded.
const (
	maxDepth     = 32
	maxNodes     = 500_000
	maxTextBytes = 16 << 20
)

const quoteRemedy = "if this is meant as text, put it in quotes"

var backslashOrPair = regexp.MustCompile(`\\\\|(?i:\\ud[89ab]..\\ud[c-f]..)`)

// Parse reads the one document in text, which came from file.
func Parse(file, text string) (*Node, error) {
	loader, err := yaml.NewLoader(strings.NewReader(joinSurrogates(text)), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(maxDepth))))
	if err != nil {
		return nil, err
	}
	b := builder{file: file}
	var root *Node
	for {
		var document yaml.Node
		if err := loader.Load(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(file, text, err)
		}
		for _, content := range document.Content {
			n := &Node{Place: b.place(content)}
			if err := b.fill(n, content, 0); err != nil {
				return nil, err
			}
			// A closing --- starts an empty document, which is harmless.
			if n.Kind == Null {
				continue
			}
			if root != nil {
				return nil, n.Errorf("a second YAML document starts here").WithRemedy("remove the --- line, or split the file")
			}
			root = n
		}
	}
	if root == nil {
		return nil, Place{file, 1, 1}.Errorf("the file is empty").WithRemedy("check that it is the right file, and that it was saved")
	}
	return root, nil
}

// joinSurrogates spells out the characters that JSON escapes as two halves, which YAML refuses.
func joinSurrogates(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return backslashOrPair.ReplaceAllStringFunc(text, func(escape string) string {
		var character string
		if escape == `\\` || json.Unmarshal([]byte(`"`+escape+`"`), &character) != nil {
			return escape
		}
		return character
	})
}

func syntaxError(file, text string, err error) error {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Place{file, 1, 1}.Errorf("the file is not valid YAML")
	}
	at := Place{file, max(e.Mark.Line, 1), max(e.Mark.Column, 1)}
	if e.Stage == yaml.ReaderStage {
		before := text[:min(e.Mark.Index, len(text))]
		at = Place{file, strings.Count(before, "\n") + 1, len(before) - strings.LastIndexByte(before, '\n')}
		return at.Errorf("YAML does not allow this character").WithRemedy("remove it")
	}
	// The library's own message would repeat the word, and it may be a password.
	if strings.HasPrefix(e.Message, "unknown anchor") {
		return at.Errorf("the * here refers to no anchor").WithRemedy("define the anchor first or, " + quoteRemedy)
	}
	var line string
	lines := strings.Split(text, "\n")
	if at.Line <= len(lines) {
		line = lines[at.Line-1]
	}
	if indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; strings.Contains(indent, "\t") {
		return at.Errorf("this line is indented with a tab").WithRemedy("indent with spaces")
	}
	// A non-breaking space hides a key, which the parser may notice only on the next line.
	for number := max(at.Line-1, 1); number <= min(at.Line, len(lines)); number++ {
		if before, _, found := strings.Cut(lines[number-1], "\u00a0"); found {
			return Place{file, number, utf8.RuneCountInString(before) + 1}.Errorf("invalid YAML near a non-breaking space").
				WithRemedy("replace it with an ordinary space")
		}
	}
	if strings.HasPrefix(line, "```") {
		return at.Errorf("this line is a Markdown code fence").WithRemedy("remove it")
	}
	cause := at.Errorf("invalid YAML: %s", e.Message)
	if e.ContextMark.Line > 0 && e.ContextMark.Line != at.Line {
		cause = at.Errorf("invalid YAML: %s (%s from line %d)", e.Message, e.ContextMsg, e.ContextMark.Line)
	}
	if strings.Contains(e.Message, "escape") || strings.Contains(e.Message, "hexadecimal") {
		return cause.WithRemedy("put text that holds backslashes in single quotes")
	}
	return cause.WithRemedy("check the indentation and the space after each colon, and quote text that holds any of { } [ ] : # @ %%")
}

// builder copies the library's nodes, which share what aliases refer to, into a tree.
type builder struct {
	file         string
	nodes, bytes int
}

func (b *builder) place(y *yaml.Node) Place { return Place{b.file, y.Line, y.Column} }

func (b *builder) fill(n *Node, y *yaml.Node, depth int) error {
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	b.nodes++
	b.bytes += len(n.Key) + len(y.Value)
	switch {
	case depth > maxDepth:
		return n.Errorf("values nest more than %d deep", maxDepth).WithRemedy("check for an anchor that refers to itself")
	case b.nodes > maxNodes || b.bytes > maxTextBytes:
		return n.Errorf("with its aliases expanded, the file is over the limit of %d values or %d MB", maxNodes, maxTextBytes>>20).
			WithRemedy("split it into several files")
	case y.Style&yaml.TaggedStyle != 0 && y.Tag != "!!str":
		return n.Errorf("YAML tags, which start with !, are not supported").WithRemedy(quoteRemedy)
	case y.Kind == yaml.MappingNode:
		return b.fillMapping(n, y, depth)
	case y.Kind == yaml.SequenceNode:
		n.Kind = List
		for _, item := range y.Content {
			child := &Node{Place: b.place(item), parent: n}
			if err := b.fill(child, item, depth+1); err != nil {
				return err
			}
			n.Children = append(n.Children, child)
		}
	case y.Tag != "!!null":
		n.Kind, n.Text = Scalar, y.Value
	case y.Anchor != "" && y.Value == "":
		return n.Errorf("the & here starts an anchor that has no value").WithRemedy(quoteRemedy)
	default:
		n.Text = y.Value
	}
	return nil
}

func (b *builder) fillMapping(n *Node, y *yaml.Node, depth int) error {
	n.Kind = Mapping
	for i := 0; i < len(y.Content); i += 2 {
		key := y.Content[i]
		child := &Node{Place: b.place(key), parent: n}
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return child.Errorf("a key must be plain text").WithRemedy(quoteRemedy)
		}
		child.Key = key.Value
		if err := b.fill(child, y.Content[i+1], depth+1); err != nil {
			return err
		}
		n.Children = append(n.Children, child)
	}
	if err := n.checkUnique(); err != nil {
		return err
	}
	if merge := n.Take("<<"); merge != nil {
		return n.merge(merge)
	}
	return nil
}

// merge adds the keys that n lacks from a mapping or a list of them, of which the first wins.
func (n *Node) merge(from *Node) error {
	have := map[string]bool{}
	for _, child := range n.Children {
		have[child.Key] = true
	}
	sources := []*Node{from}
	if from.Kind == List {
		sources = from.Children
	}
	for _, source := range sources {
		if source.Kind != Mapping {
			return from.Errorf("<< takes a block of keys, or a list of blocks").WithRemedy("write <<: *anchor")
		}
		for _, child := range source.Children {
			if !have[child.Key] {
				have[child.Key], child.parent = true, n
				n.Children = append(n.Children, child)
			}
		}
	}
	return nil
}

func (n *Node) checkUnique() error {
	lines := make(map[string]int, len(n.Children))
	for _, child := range n.Children {
		if line, seen := lines[child.Key]; seen {
			return child.Errorf("duplicate key%s, first set on line %d", mention(child.Key), line).WithRemedy("keep one of them")
		}
		lines[child.Key] = child.Line
	}
	return nil
}
