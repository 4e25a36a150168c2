package tdstest

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/teesql/ast"
)

type expression struct {
	Column
	of func(row []any) any
}

func constant(t Type, value any) expression {
	return expression{Column{Type: t}, func([]any) any { return value }}
}

// outcomes lists the results of compare for which a comparison holds.
var outcomes = map[string][]int{
	"Equals": {0}, "LessThan": {-1}, "LessThanOrEqualTo": {-1, 0}, "GreaterThan": {1}, "GreaterThanOrEqualTo": {0, 1},
}

func (s *scope) condition(r relation, node ast.BooleanExpression) func(row []any) bool {
	switch n := node.(type) {
	case *ast.BooleanParenthesisExpression:
		return s.condition(r, n.Expression)
	case *ast.BooleanIsNullExpression:
		e := s.scalar(r, n.Expression)
		return func(row []any) bool { return e.of(row) == nil != n.IsNot }
	case *ast.BooleanBinaryExpression:
		a, b := s.condition(r, n.FirstExpression), s.condition(r, n.SecondExpression)
		if n.BinaryExpressionType == "And" {
			return func(row []any) bool { return a(row) && b(row) }
		}
		return func(row []any) bool { return a(row) || b(row) }
	}
	n := as[*ast.BooleanComparisonExpression](node)
	a, b := s.scalar(r, n.FirstExpression), s.scalar(r, n.SecondExpression)
	if a.Type.family() != b.Type.family() {
		unscripted("a %s is compared with a %s, so the server would convert one", a.Type, b.Type)
	}
	return func(row []any) bool {
		x, y := a.of(row), b.of(row)
		return x != nil && y != nil && slices.Contains(outcomes[n.ComparisonType], compare(x, y))
	}
}

func (s *scope) scalar(r relation, node ast.ScalarExpression) expression {
	switch n := node.(type) {
	case *ast.IntegerLiteral:
		return constant("int", Type("int").Parse(n.Value))
	case *ast.StringLiteral:
		return constant(map[bool]Type{false: "varchar(8000)", true: "nvarchar(4000)"}[n.IsNational], n.Value)
	case *ast.VariableReference:
		return constant(s.params[n.Name].Type, s.params[n.Name].value)
	case *ast.CastCall:
		return cast(s.scalar(r, n.Parameter), typeOf(n.DataType), "")
	case *ast.ConvertCall:
		return cast(s.scalar(r, n.Parameter), typeOf(n.DataType), as[*ast.IntegerLiteral](n.Style).Value)
	case *ast.CoalesceExpression:
		return coalesce(s.scalar(r, n.Expressions[0]), s.scalar(r, n.Expressions[1]))
	case *ast.SimpleCaseExpression:
		return s.simpleCase(r, n)
	case *ast.FunctionCall:
		if n.FunctionName.Value == "SQL_VARIANT_PROPERTY" {
			variant := s.scalar(r, n.Parameters[0])
			return expression{Column{Type: sysname}, func(row []any) any {
				value, _ := variant.of(row).(Variant)
				return value.Type.Name()
			}}
		}
	}
	names := as[*ast.ColumnReferenceExpression](node).MultiPartIdentifier.Identifiers
	i := r.position(names[len(names)-1].Value)
	return expression{r.columns[i], func(row []any) any { return row[i] }}
}

func typeOf(node ast.DataTypeReference) Type {
	if user, ok := node.(*ast.UserDataTypeReference); ok {
		return Type(user.Name.BaseIdentifier.Value)
	}
	reference := as[*ast.SqlDataTypeReference](node)
	name := strings.ToLower(reference.SqlDataTypeOption)
	var arguments []string
	for _, p := range reference.Parameters {
		if literal, ok := p.(*ast.IntegerLiteral); ok {
			arguments = append(arguments, literal.Value)
		} else {
			arguments = append(arguments, "max")
		}
	}
	if arguments != nil {
		name += "(" + strings.Join(arguments, ",") + ")"
	}
	return Type(name)
}

func cast(e expression, to Type, style string) expression {
	if to.family() == "varbinary" && e.Type.family() == "varchar" {
		unscripted("the bytes of a varchar depend on its code page")
	}
	return expression{Column{Type: to}, func(row []any) any { return convert(e.of(row), e.Type, to, style) }}
}

// precedence is that of the families that the tests mix, lowest first.
var precedence = []string{"varchar", "nvarchar", "date", "datetime", "datetime2"}

func coalesce(a, b expression) expression {
	if slices.Index(precedence, a.Type.family()) < slices.Index(precedence, b.Type.family()) {
		a = cast(a, b.Type, "")
	} else {
		b = cast(b, a.Type, "")
	}
	return expression{Column{Type: a.Type}, func(row []any) any {
		if value := a.of(row); value != nil {
			return value
		}
		return b.of(row)
	}}
}

func (s *scope) simpleCase(r relation, n *ast.SimpleCaseExpression) expression {
	input, otherwise := s.scalar(r, n.InputExpression), s.scalar(r, n.ElseExpression)
	branches := map[any]expression{}
	for _, when := range n.WhenClauses {
		branches[s.scalar(r, when.WhenExpression).of(nil)] = s.scalar(r, when.ThenExpression)
	}
	return expression{otherwise.Column, func(row []any) any {
		if branch, ok := branches[input.of(row)]; ok {
			return branch.of(row)
		}
		return otherwise.of(row)
	}}
}
