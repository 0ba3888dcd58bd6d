package discover

import (
	"context"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/aftertrace/aftertrace/internal/chrometrace"
	"github.com/aftertrace/aftertrace/internal/codec"
	"github.com/aftertrace/aftertrace/internal/rocprof"
	"github.com/aftertrace/aftertrace/internal/sniff"
	"github.com/aftertrace/aftertrace/internal/store"
	"github.com/aftertrace/aftertrace/internal/trace"
)

var (
	// Kineto writes these members after its last event, so a plain file that ends in them need not be read.
	kinetoEnd = regexp.MustCompile(`\]\s*,\s*"traceName"\s*:\s*"[^"]*"\s*(,\s*"\w+"\s*:\s*("[^"]*"|\d+)\s*)*\}\s*$`)
	jsonEnd   = regexp.MustCompile(`[\]}][\s\x00]*$`)
)

// isWhole reports whether a local file shows that its writer has finished. Some formats have no way to.
func isWhole(ctx context.Context, at store.Location, file *io.SectionReader) bool {
	if host, ok := strings.CutSuffix(at.Path, ".xplane.pb"); ok {
		_, err := os.Stat(host + ".trace.json.gz") // JAX writes this next
		return err == nil
	}
	content := sniff.Open(ctx, file, trace.Limits{})
	defer content.Close()
	if codec.DetectAt(file) == codec.None {
		tail := make([]byte, min(file.Size(), 8<<10))
		if _, err := file.ReadAt(tail, file.Size()-int64(len(tail))); err != nil || !jsonEnd.Match(tail) {
			return false
		}
		if kinetoEnd.Match(tail) {
			return true
		}
	}
	switch content.Format {
	case sniff.Chrome:
		if chrometrace.Check(content, trace.Limits{}) != nil {
			return false
		}
	case sniff.RocprofJSON:
		if rocprof.ReadJSON(content, trace.New(trace.Limits{})) != nil {
			return false
		}
	default:
		if !content.Compressed || content.Format == sniff.Blank {
			return false
		}
	}
	_, err := io.Copy(io.Discard, content)
	return err == nil
}
