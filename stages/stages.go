// Package stages has the work that the pipeline does on a trace: compressing, uploading, tabulating
// and slimming. It joins package formats, which reads traces, to package pipeline, which stores
// outputs.
//
// Default gives the stages that the aftertrace command runs. WithProfile makes a stage of your own
// that sees a trace's events.
package stages

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/compress/codec"
	"github.com/aftertrace/aftertrace/internal/finding"
	"github.com/aftertrace/aftertrace/internal/setting"
	"github.com/aftertrace/aftertrace/pipeline"
)

// Options set up the default stages. The zero value gzips and tabulates.
type Options struct {
	Compression Compression
	// The limits in Table.Read apply to the other stages too.
	Table TableOptions
	// These choose the stages of an event that names none.
	NoGzip, NoTable, Slim, Events bool
}

// Default returns a runner's configuration with the gzip, table, slim and events stages. It
// recognises the folders that are traces, and never removes a source that is not a trace. Set its
// Dest and Roots, and append stages of your own.
func Default(opts Options) pipeline.Config {
	limits := opts.Table.Read.Limits
	gzip := compressing(opts.Compression, limits)
	gzip.Off = opts.NoGzip
	table := Table(opts.Table)
	table.Off = opts.NoTable
	slimOptions := formats.SlimOptions{Limits: limits, Scratch: opts.Table.Read.Scratch}
	slim := slimming(slimOptions, opts.Compression.Cores)
	slim.Off = !opts.Slim
	events := Events(opts.Table)
	events.Off = !opts.Events
	return pipeline.Config{
		Stages: []pipeline.Stage{gzip, table, slim, events}, Upload: uploading(limits),
		FolderFiles: formats.FolderFiles, Keep: reasonToKeep,
	}
}

// reasonToKeep spares a file whose content is not recognised as a trace, and a database that still
// has a part in its journal.
func reasonToKeep(ctx context.Context, folder fs.FS, name string, files []pipeline.File) string {
	if isFolder(files) {
		return "" // only the files that were recognised are part of it
	}
	if formats.CheckJournals(folder, name) != nil {
		return "a part of it is still in a journal beside it"
	}
	isEmptyTrace := files[0].Size() == 0 && formats.JudgeName(name).Certain
	if isEmptyTrace || formats.Detect(ctx, files[0].SectionReader).Profile {
		return ""
	}
	return "it was not recognised as a trace"
}

// needsNoNumbers reports whether the trace is a whole file of a format that holds no times.
func needsNoNumbers(ctx context.Context, job *pipeline.Job, limits formats.Limits) bool {
	files := job.Files()
	if isFolder(files) || !formats.Detect(ctx, files[0].SectionReader).Timeless {
		return false
	}
	limits, _ = withinShare(job, limits)
	whole, _, _ := formats.CheckWhole(ctx, files[0].SectionReader, limits) // in doubt it is not
	return whole
}

func isFolder(files []pipeline.File) bool { return len(files) != 1 || files[0].Name != "" }

func byName(files []pipeline.File) map[string]*io.SectionReader {
	readers := map[string]*io.SectionReader{}
	for _, f := range files {
		readers[f.Name] = f.SectionReader
	}
	return readers
}

// contentSize returns about how large the largest of the files is once unzipped.
func contentSize(files []pipeline.File) (largest int64) {
	for _, f := range files {
		largest = max(largest, codec.EstimateSize(f.SectionReader))
	}
	return largest
}

// unpackedSize returns the scratch space that reading the trace takes. Only a compressed database
// needs any, since SQLite cannot read a stream.
func unpackedSize(files []pipeline.File) int64 {
	if isFolder(files) || codec.DetectAt(files[0]) == codec.None {
		return 0
	}
	if !formats.Detect(context.Background(), files[0].SectionReader).NeedsFile {
		return 0
	}
	return contentSize(files)
}

// withinShare returns the limits with their Memory set to the job's share, and that share. If the
// runner has no limit, the limits stay as they are, and the share is nil.
func withinShare(job *pipeline.Job, limits formats.Limits) (formats.Limits, formats.MemoryShare) {
	bytes, _ := job.Memory()
	if bytes == 0 {
		return limits, nil
	}
	limits.Memory = bytes
	return limits, job
}

// mayFitInAllMemory reports whether a trace that lacked memory, or whose read ended with err, should
// be read again with no other job running. It might then need no scratch folder either.
func mayFitInAllMemory(job *pipeline.Job, lackedMemory bool, err error) bool {
	marked, isMarked := errors.AsType[*setting.Error](err)
	_, hasAll := job.Memory()
	return !hasAll && (lackedMemory || isMarked && marked.Name == setting.Scratch)
}

// limited records a stage's limits in its settings. It also makes the stage run again if a trace
// exceeded the earlier limits and they have changed.
func limited(stage pipeline.Stage, limits formats.Limits) pipeline.Stage {
	values := map[string]int64{
		"depth":  int64(limits.Depth),
		"string": int64(limits.StringBytes), "names": int64(limits.Names),
		"events": int64(limits.Events), "unzipped": limits.Unzipped, "memory": limits.Memory,
	}
	var set []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] != 0 {
			set = append(set, fmt.Sprint(name, "=", values[name]))
		}
	}
	now := strings.Join(set, " ")
	stage.Settings = map[string]string{"limits": now}
	stage.Stale = func(earlier pipeline.StageResult) bool {
		exceeded := slices.Contains(earlier.Findings, string(finding.LimitExceeded))
		return exceeded && earlier.Settings["limits"] != now
	}
	return stage
}
