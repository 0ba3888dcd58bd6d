package export

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/export/merge"
	"github.com/aftertrace/aftertrace/internal/export/traceevents"
	"github.com/aftertrace/aftertrace/internal/runs"
	"github.com/aftertrace/aftertrace/internal/runs/catalogue"
	"github.com/aftertrace/aftertrace/internal/storage/layout"
	"github.com/aftertrace/aftertrace/internal/storage/store"
)

// Timeline writes the ranks of a run as one trace for Perfetto, without Python frames. steps is as
// in formats.SlimOptions. It returns how the clocks were aligned, which the trace states too.
func (e *Exporter) Timeline(
	ctx context.Context, dst io.Writer, run Run, steps string,
) (Clocks, error) {
	files := run.Measured()
	if len(files) == 0 {
		return nil, fmt.Errorf("%s gives no numbers, so it has nothing to show: "+
			"`aftertrace summary` says why", run.Name)
	}
	clocks, err := alignClocks(ctx, run, files)
	if err != nil {
		return nil, err
	}
	out := traceevents.NewWriter(dst)
	origin := originOf(files, clocks)
	stated, _ := json.Marshal(clocks) // Strings and numbers cannot fail.
	err = errors.Join(
		out.Member("baseTimeNanoseconds", strconv.AppendInt(nil, origin, 10)),
		out.Member("clockAlignment", stated))
	if err != nil {
		return nil, err
	}
	merger := merge.New(out)
	for i, file := range files {
		rank := rankToAdd{
			trace: run.Listed.TraceOf(file), prefix: prefixOf(files, i),
			steps: steps, shift: clocks[i].Offset - origin,
		}
		if err := e.addRank(ctx, merger, rank); err != nil {
			return nil, err
		}
	}
	return clocks, out.Close()
}

// originOf returns the time at which the merged trace's clock reads 0. Small times stay exact in a
// viewer, but it drops negative ones, and a trace has marks from before its first event.
func originOf(files []*runs.File, clocks Clocks) int64 {
	first := files[0].Start + clocks[0].Offset
	for i, file := range files {
		first = min(first, file.Start+clocks[i].Offset)
	}
	return int64(time.Duration(first).Truncate(time.Second) - time.Minute)
}

// labelOf names one of a run's files without using its path, which may be private.
func labelOf(files []*runs.File, i int) string {
	if strings.HasPrefix(files[i].Label, "rank ") && files[i].Label != path.Base(files[i].Name) {
		return files[i].Label
	}
	return fmt.Sprint("trace ", i+1)
}

// prefixOf returns the start of the names of a file's processes. A rank is padded with zeros,
// because some versions of Perfetto order processes by name.
func prefixOf(files []*runs.File, i int) string {
	label := labelOf(files, i)
	if len(files) == 1 && !strings.HasPrefix(label, "rank ") {
		return ""
	}
	if rank, last := files[i].Rank, files[len(files)-1].Rank; rank != nil && last != nil {
		padded := fmt.Sprintf("%0*d", len(strconv.Itoa(*last)), *rank)
		label = strings.Replace(label, strconv.Itoa(*rank), padded, 1)
	}
	return label + ": "
}

type rankToAdd struct {
	trace         *catalogue.Trace
	prefix, steps string
	// shift moves a Unix time, or whatever the trace's summary has, onto the merged trace's clock.
	shift int64
}

func (e *Exporter) addRank(ctx context.Context, merger *merge.Merger, rank rankToAdd) error {
	files, err := e.openToSlim(ctx, rank)
	if err != nil {
		return err
	}
	defer files.Close()
	var base int64
	opts := formats.SlimOptions{
		Limits: e.Options.Limits, Scratch: e.Options.Scratch, Steps: rank.steps, BaseTime: &base,
	}
	var source traceevents.Source = func(w io.Writer) error { return writeSlim(ctx, w, files, opts) }
	if e.Redactor != nil {
		e.learnOrigin(rank.trace)
		err = e.Redactor.LearnFromTrace(source)
		source = e.Redactor.Trace(source)
	}
	if err == nil {
		shift := func() int64 { return base + rank.shift }
		err = merger.Add(merge.Rank{Prefix: rank.prefix, Source: source, Shift: shift})
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", rank.trace.Name, err)
	}
	return files.Conclude(err)
}

// openToSlim opens a rank's trace. If that has been pruned, its slim copy serves, if there is one.
func (e *Exporter) openToSlim(ctx context.Context, rank rankToAdd) (*store.Files, error) {
	files, err := e.openTrace(ctx, rank.trace)
	if !errors.Is(err, fs.ErrNotExist) || !rank.trace.IsStored() {
		return files, err
	}
	stored, readErr := rank.trace.Files(ctx)
	if readErr != nil {
		return nil, readErr
	}
	slim, ok := stored.File(layout.Slim)
	if !ok {
		return nil, err
	}
	source, err := store.Inspect(ctx, stored.Folder.Store, slim.Key, nil)
	if err != nil {
		return nil, err
	}
	return source.Open(ctx, e.Options.Scratch)
}

func writeSlim(
	ctx context.Context, w io.Writer, files *store.Files, opts formats.SlimOptions,
) (err error) {
	if isFolder(files) {
		err = formats.SlimFolder(ctx, w, files.ByName(), opts)
	} else {
		err = formats.Slim(ctx, w, files.List[0].SectionReader, opts)
	}
	if errors.Is(err, formats.ErrTruncated) {
		return nil // The copy is valid, and the run has the finding.
	}
	return err
}
