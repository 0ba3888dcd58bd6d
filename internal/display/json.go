package display

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// WriteJSON writes v as indented JSON that is safe to print in a terminal. It follows the rules of
// encoding/json, but uses that package's successor, which streams. The older one would hold the
// whole document several times over.
func WriteJSON(w io.Writer, v any) error {
	out := bufio.NewWriterSize(w, 64<<10)
	encoder := jsontext.NewEncoder(jsonWriter{out}, jsonv1.DefaultOptionsV1(),
		jsontext.EscapeForHTML(false), // kernel names are full of < and >
		jsontext.WithIndent("  "))
	if err := json.MarshalEncode(encoder, v); err != nil {
		return err
	}
	return out.Flush()
}

// A jsonWriter passes what is written to it through JSON. No write may end inside a string, and
// none of the encoder's does.
type jsonWriter struct{ w io.Writer }

func (j jsonWriter) Write(doc []byte) (int, error) {
	if _, err := j.w.Write(JSON(doc)); err != nil {
		return 0, err
	}
	return len(doc), nil
}

// JSON escapes the control characters that encoding/json leaves in an encoded document. If there
// are none, it returns doc itself, so that a large document is not copied.
func JSON(doc []byte) []byte {
	if !bytes.ContainsFunc(doc, needsEscape) {
		return doc
	}
	return []byte(escape(string(doc), func(r rune) string {
		if r == '\n' {
			return "\n"
		}
		return fmt.Sprintf(`\u%04x`, r)
	}))
}

// needsEscape reports whether r is a control character that encoding/json does not escape. Within
// ASCII, that is only DEL.
func needsEscape(r rune) bool { return r >= unicode.MaxASCII && isControl(r) }
