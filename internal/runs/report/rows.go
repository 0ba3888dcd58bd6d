package report

import (
	"fmt"
	"html/template"
	"iter"
	"strings"

	"github.com/aftertrace/aftertrace/internal/display"
)

// Rows and shapes make up nearly all of a page, and every job writes a page. A template is several
// times slower at them, so they are written by hand here. All text must go through escaped.

func escaped(text string) string { return template.HTMLEscapeString(display.Text(text)) }

// rowsHTML yields one row at a time, so that a page with long names is never held whole.
func rowsHTML(t *table) iter.Seq[template.HTML] {
	return func(yield func(template.HTML) bool) {
		for _, row := range t.Rows {
			var out strings.Builder
			out.WriteString("\n<tr>")
			for i, c := range row {
				writeCell(&out, t.Columns[i].Kind, c)
			}
			out.WriteString("</tr>")
			if !yield(template.HTML(out.String())) {
				return
			}
		}
	}
}

func writeCell(out *strings.Builder, kind columnKind, c cell) {
	fmt.Fprintf(out, `<td class="%s"`, strings.TrimSpace(string(kind)+" "+string(c.Tone)))
	if c.Value != "" {
		fmt.Fprintf(out, ` data-value="%s"`, escaped(c.Value))
	}
	out.WriteString(">")
	if c.Swatch != "" {
		fmt.Fprintf(out, `<i class="%s"></i>`, escaped(c.Swatch))
	}
	switch {
	case kind == actions:
		out.WriteString(string(c.Markup))
	case kind == picture:
		fmt.Fprintf(out, `<svg aria-hidden="true">%s</svg>`, shapesHTML(c.Shapes))
	case c.Link != "":
		fmt.Fprintf(out, `<a href="#%s">%s</a>`, escaped(c.Link), escaped(c.Text))
	case kind == code || kind == identifier:
		fmt.Fprintf(out, "<div>%s</div>", escaped(c.Text))
	default:
		out.WriteString(escaped(c.Text))
	}
	if c.Detail != "" {
		fmt.Fprintf(out, `<p class="detail">%s</p>`, withCommands(c.Detail))
	}
	out.WriteString("</td>")
}

func shapesHTML(shapes []shape) template.HTML {
	var out strings.Builder
	for _, s := range shapes {
		fmt.Fprintf(&out, `<rect class="%s" x="%s%%" y="%s%%" width="%s%%" height="%s%%">`,
			escaped(s.Class), decimal(s.X), decimal(s.Y), decimal(s.Width), decimal(s.Height))
		if s.Title != "" {
			fmt.Fprintf(&out, "<title>%s</title>", escaped(s.Title))
		}
		out.WriteString("</rect>")
	}
	return template.HTML(out.String())
}
