package settings

import "strings"

// Edit is one reversible change to one file.
type Edit struct {
	Path, What string
	Do, Undo   Transform
}

// Transform returns a file's new content.
type Transform func(Content) (Content, error)

// Then applies t, and next to its result.
func (t Transform) Then(next Transform) Transform {
	return func(content Content) (Content, error) {
		content, err := t(content)
		if err != nil {
			return content, err
		}
		return next(content)
	}
}

// Document is a settings file that has been parsed.
type Document interface {
	String() string
	Empty() bool
}

// Through turns a change to a document into a change to its file. A file that the change empties is removed.
func Through[D Document](parse func(string) (D, error), change func(D) error) Transform {
	return func(content Content) (Content, error) {
		doc, err := parse(content.Text)
		if err != nil {
			return content, err
		}
		before := doc.String()
		switch err := change(doc); {
		case err != nil, doc.String() == before:
			return content, err
		case doc.Empty():
			return Content{}, nil
		}
		return Content{Exists: true, Text: doc.String()}, nil
	}
}

// ReadJSON parses the file at path. A missing file is an empty document.
func ReadJSON(path string) (*JSON, error) {
	content, err := Read(path)
	if err != nil {
		return nil, err
	}
	return ParseJSON(content.Text)
}

// Plain is the text without what a Windows editor or git's autocrlf adds.
func (c Content) Plain() string {
	return strings.ReplaceAll(strings.TrimPrefix(c.Text, "\ufeff"), "\r\n", "\n")
}
