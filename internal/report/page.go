// Package report shows summaries and their differences as text, Markdown, JSON and HTML.
package report

import (
	"html/template"
	"io"

	"github.com/aftertrace/aftertrace/internal/summary"
)

var page = template.Must(template.New("").Parse(`<!doctype html><meta charset="utf-8"><title>{{.Name}}</title>
{{range .Findings}}<p>{{.Code}}: {{.Message}}</p>{{end}}
<table>{{range .Kernels}}<tr><td>{{.Name}}<td>{{.Category}}<td>{{.Calls}}<td>{{.Total}} ns{{end}}</table>
`))

// WritePage writes report.html, the page of one trace.
func WritePage(w io.Writer, s *summary.Summary) error { return page.Execute(w, s) }
