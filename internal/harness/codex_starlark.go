package harness

import (
	"errors"
	"fmt"
	"slices"

	"go.starlark.net/syntax"
)

// maxValueSize bounds the bytes and items of one value: `A = A + A` doubles it with every line.
const maxValueSize = 1 << 20

// A value is a string or a list.
type value struct {
	text   string
	items  []value
	isList bool
	size   int
}

// variables holds what a rules file has assigned so far.
type variables map[string]value

// parseRules reads the declarative part of Starlark in which Codex's rules are
// written: calls and assignments whose values are strings, lists, names and sums.
// Anything that would have to be run is an error, so no rule is ever missed.
func parseRules(file, text string) ([]prefixRule, error) {
	tree, err := new(syntax.FileOptions).Parse(file, text, 0)
	if bad, ok := errors.AsType[syntax.Error](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", file, bad.Pos.Line, bad.Msg)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	var rules []prefixRule
	known := variables{}
	for _, statement := range tree.Stmts {
		rule, err := known.statement(statement)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", file, syntax.Start(statement).Line, err)
		}
		if rule.pattern != nil {
			rule.file = file
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

var errNotLiteral = errors.New("only rules made of strings, lists, names and + can be read")

func (v variables) statement(statement syntax.Stmt) (rule prefixRule, err error) {
	switch statement := statement.(type) {
	case *syntax.AssignStmt:
		if name, ok := statement.LHS.(*syntax.Ident); ok && statement.Op == syntax.EQ {
			v[name.Name], err = v.evaluate(statement.RHS)
			return rule, err
		}
	case *syntax.ExprStmt:
		call, ok := statement.X.(*syntax.CallExpr)
		if !ok { // a docstring
			_, err = v.evaluate(statement.X)
			return rule, err
		}
		switch name, _ := call.Fn.(*syntax.Ident); {
		case name == nil:
		case name.Name == "prefix_rule":
			return v.prefixRule(call)
		case name.Name == "host_executable", name.Name == "network_rule":
			_, err = v.arguments(call)
			return rule, err
		}
	}
	return rule, errNotLiteral
}

func (v variables) prefixRule(call *syntax.CallExpr) (rule prefixRule, err error) {
	arguments, err := v.arguments(call, "pattern", "decision")
	if err != nil {
		return rule, err
	}
	rule.decision = "allow"
	if decision, ok := arguments["decision"]; ok {
		rule.decision = decision.text
	}
	for _, word := range arguments["pattern"].items {
		alternatives := []string{word.text}
		if word.isList {
			alternatives = nil
			for _, item := range word.items {
				alternatives = append(alternatives, item.text)
			}
		}
		rule.pattern = append(rule.pattern, alternatives)
	}
	if rule.pattern == nil {
		return rule, errors.New("prefix_rule has no pattern")
	}
	return rule, nil
}

// arguments evaluates a call's arguments, and gives the first ones the names in positional.
func (v variables) arguments(call *syntax.CallExpr, positional ...string) (_ map[string]value, err error) {
	arguments := map[string]value{}
	for i, argument := range call.Args {
		var key string
		if named, ok := argument.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
			key, argument = named.X.(*syntax.Ident).Name, named.Y // the parser allows nothing else there
		} else if i < len(positional) {
			key = positional[i]
		}
		if arguments[key], err = v.evaluate(argument); err != nil {
			return nil, err
		}
	}
	return arguments, nil
}

func (v variables) evaluate(expression syntax.Expr) (value, error) {
	switch e := expression.(type) {
	case *syntax.ParenExpr:
		return v.evaluate(e.X)
	case *syntax.Literal:
		if text, ok := e.Value.(string); ok {
			return value{text: text, size: len(text) + 1}, nil
		}
	case *syntax.Ident:
		if known, ok := v[e.Name]; ok {
			return known, nil
		}
		return value{}, fmt.Errorf("%s is not defined", e.Name)
	case *syntax.ListExpr:
		return v.list(e.List)
	case *syntax.BinaryExpr:
		if e.Op == syntax.PLUS {
			return v.sum(e.X, e.Y)
		}
	}
	return value{}, errNotLiteral
}

func (v variables) list(elements []syntax.Expr) (value, error) {
	list := value{isList: true, size: 1}
	for _, element := range elements {
		item, err := v.evaluate(element)
		if err != nil {
			return value{}, err
		}
		list.items = append(list.items, item)
		list.size += item.size
		if list.size > maxValueSize {
			return value{}, errors.New("a value is too large")
		}
	}
	return list, nil
}

func (v variables) sum(x, y syntax.Expr) (value, error) {
	both, err := v.list([]syntax.Expr{x, y})
	if err != nil {
		return value{}, err
	}
	left, right := both.items[0], both.items[1]
	if left.isList != right.isList {
		return value{}, errors.New("a string and a list cannot be added")
	}
	return value{text: left.text + right.text, items: slices.Concat(left.items, right.items), isList: left.isList, size: both.size}, nil
}
