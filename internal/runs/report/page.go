package report

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"iter"
	"regexp"
	"strings"
	"sync"

	"github.com/aftertrace/aftertrace/internal/display"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

// Style returns the page's stylesheet.
func Style() string { return withoutReturns(pageStyle) }

// Script returns the page's script, which sorts and filters its tables and fits them to the window.
func Script() string { return withoutReturns(pageScript) }

// withoutReturns drops the carriage returns that a checkout may have added. A browser does the
// same before it hashes a source.
func withoutReturns(source string) string { return strings.ReplaceAll(source, "\r", "") }

// InlineSources returns what a Content-Security-Policy must list as style-src and as script-src,
// to allow Style and Script inline.
func InlineSources() (style, script string) { return hash(Style()), hash(Script()) }

// standalonePolicy lets nothing run but the page's own style and script, and nothing be fetched.
var standalonePolicy = sync.OnceValue(func() string {
	style, script := InlineSources()
	return fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src data:; "+
		"base-uri 'none'; form-action 'none'", style, script)
})

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"style":        func() template.CSS { return template.CSS(Style()) },
		"script":       func() template.JS { return template.JS(Script()) },
		"text":         display.Text,
		"decimal":      decimal,
		"withCommands": withCommands,
		"shapes":       shapesHTML,
		"label":        stackLabel,
	}).Parse(pageTemplate))
})

func hash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// stackLabel returns the title of a bar if the bar is wide enough to carry it.
func stackLabel(s shape) string {
	const percentPerLetter = 0.85
	if s.Width < percentPerLetter*float64(len(s.Title)+2) {
		return ""
	}
	return s.Title
}

// A pageData is what the page's template gets.
type pageData struct {
	document
	Site
	// Policy is the Content-Security-Policy of a page that stands alone.
	Policy string
}

// A pageTable is a table with the link to its rows that are left out, if the page has one.
type pageTable struct {
	*table
	AllRowsURL string
}

// OnPage returns what the template of a table gets.
func (d pageData) OnPage(t *table) pageTable { return pageTable{t, d.AllRowsURL} }

// Body returns the table's rows.
func (t pageTable) Body() iter.Seq[template.HTML] { return rowsHTML(t.table) }

// command finds a command in backquotes, or a flag, in a text that has been escaped.
var command = regexp.MustCompile("`(aftertrace [^`]+)`|( --[a-z][a-z-]+(?: -1)?)")

// withCommands escapes some sentences, and sets the commands and flags in them as code.
func withCommands(text string) template.HTML {
	return template.HTML(command.ReplaceAllString(escaped(text), "<code>$1$2</code>"))
}

func writeHTML(w io.Writer, doc document, site *Site) error {
	data := pageData{document: doc}
	if site == nil {
		data.Policy = standalonePolicy()
	} else {
		data.Site = *site
	}
	out := bufio.NewWriter(w)
	if err := page().Execute(out, data); err != nil {
		return err
	}
	return out.Flush()
}
