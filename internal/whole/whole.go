// Package whole tells whether a trace ends as a finished one does, without building its table.
package whole

import (
	"context"
	"errors"
	"io"
	"regexp"

	"github.com/aftertrace/aftertrace/internal/chrometrace"
	"github.com/aftertrace/aftertrace/internal/rocprof"
	"github.com/aftertrace/aftertrace/internal/sniff"
	"github.com/aftertrace/aftertrace/internal/trace"
)

// Kineto writes these members after its last event, so a plain file that ends in them need not be read.
var kinetoEnd = regexp.MustCompile(`\]\s*,\s*"traceName"\s*:\s*"[^"]*"\s*(,\s*"\w+"\s*:\s*("[^"]*"|\d+)\s*)*\}\s*$`)

// Check reports whether a file shows that its writer has finished. Some formats have no way to, which is no error.
// The error is trace.ErrCut, another of package trace, or the file's own.
func Check(ctx context.Context, file *io.SectionReader) (bool, error) {
	content := sniff.Open(ctx, file, trace.Limits{})
	defer content.Close()
	if !content.Compressed {
		tail := make([]byte, min(file.Size(), 8<<10))
		if _, err := file.ReadAt(tail, file.Size()-int64(len(tail))); err != nil && !errors.Is(err, io.EOF) {
			return false, err
		}
		if kinetoEnd.Match(tail) {
			return true, nil
		}
	}
	var err error
	switch content.Format {
	case sniff.Chrome:
		err = chrometrace.Check(content, trace.Limits{})
	case sniff.RocprofJSON:
		err = rocprof.ReadJSON(content, trace.New(trace.Limits{}))
	default:
		if !content.Compressed {
			return false, nil
		}
	}
	if err == nil {
		_, err = io.Copy(io.Discard, content)
	}
	return err == nil && content.Format != sniff.Blank, err
}
