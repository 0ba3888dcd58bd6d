package read

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/read/rocprof"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// FolderFiles returns the files of a folder that together are one trace, if any are. names are the
// folder's entries.
func FolderFiles(folder fs.FS, names []string) ([]string, error) {
	return rocprof.WorkloadFiles(folder, names)
}

// LoadFolder reads the best pass of a workload. Every pass runs the program again, so only one may
// count.
func LoadFolder(ctx context.Context, files map[string]*io.SectionReader, opts Options) Result {
	best := Result{Trace: trace.New(opts.Limits, nil)}
	for _, name := range rocprof.Results(slices.Collect(maps.Keys(files))) {
		pass := Load(ctx, files[name], opts)
		if pass.Err != nil && !isBadFile(pass.Err) {
			return pass
		}
		if qualityOf(pass) > qualityOf(best) {
			best = pass
		}
		if qualityOf(best) == timedAndWhole {
			break
		}
	}
	best.Format, best.Trace.Format = Folder, Folder.Name
	return best
}

// isBadFile reports whether an error means that the file is bad, rather than that reading it
// failed.
func isBadFile(err error) bool {
	_, corrupt := errors.AsType[*trace.CorruptError](err)
	_, tooLarge := errors.AsType[*trace.LimitError](err)
	return corrupt || tooLarge || errors.Is(err, trace.ErrCut) || errors.Is(err, trace.ErrNotTrace)
}

// A quality ranks the passes of a workload by how complete they are.
type quality int

const (
	noEvents   quality = iota
	unreadable         // which at least gives a reason
	untimed
	timedButCut
	timedAndWhole
)

func qualityOf(pass Result) quality {
	switch {
	case pass.Err != nil && !pass.Cut():
		return unreadable
	case pass.Trace.Len() == 0:
		return noEvents
	case pass.Trace.Untimed:
		return untimed
	case pass.Cut():
		return timedButCut
	}
	return timedAndWhole
}
