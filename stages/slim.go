package stages

import (
	"context"
	"errors"
	"io"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/compress/codec"
	"github.com/aftertrace/aftertrace/internal/finding"
	"github.com/aftertrace/aftertrace/internal/storage/layout"
	"github.com/aftertrace/aftertrace/pipeline"
)

// slimVersion must be raised whenever the content of slim.json.gz changes for some trace.
const slimVersion = 2

// Slim returns the stage that stores slim.json.gz, a copy for Perfetto without Python frames.
// limits.Memory is replaced by the job's share of the runner's memory, if that has a limit.
func Slim(limits formats.Limits) pipeline.Stage {
	return slimming(formats.SlimOptions{Limits: limits}, 0)
}

func slimming(opts formats.SlimOptions, cores int) pipeline.Stage {
	gzip := Compression{Cores: cores}.settings()
	gzip.Trace = true
	return limited(pipeline.Stage{
		Name: "slim", Version: slimVersion, Scratch: unpackedSize,
		Memory: func(files []pipeline.File) int64 {
			size := contentSize(files)
			buffers := 8<<20 + gzip.Memory(size)
			if !isFolder(files) && formats.Detect(context.Background(), files[0].SectionReader).Streamed {
				return buffers
			}
			return buffers + size
		},
		Run: func(ctx context.Context, job *pipeline.Job) error {
			return storeSlim(ctx, job, opts, gzip)
		},
	}, opts.Limits)
}

func storeSlim(
	ctx context.Context, job *pipeline.Job, opts formats.SlimOptions, gzip codec.Settings,
) error {
	opts.Limits, opts.Share = withinShare(job, opts.Limits)
	err := job.Write(layout.Slim, func(dst io.Writer) error {
		_, err := codec.Compress(dst, gzip, func(w io.Writer) error {
			return writeSlim(ctx, job, w, opts)
		})
		return err
	})
	unreadable, ok := errors.AsType[*formats.UnreadableError](err)
	if mayFitInAllMemory(job, ok && unreadable.NeedsMemory(), err) {
		return pipeline.ErrNeedsMemory
	}
	if !ok {
		return err
	}
	job.Report(unreadable.Finding, !needsNoNumbers(ctx, job, opts.Limits))
	return nil
}

func writeSlim(
	ctx context.Context, job *pipeline.Job, w io.Writer, opts formats.SlimOptions,
) (err error) {
	if files := job.Files(); isFolder(files) {
		err = formats.SlimFolder(ctx, w, byName(files), opts)
	} else {
		err = formats.Slim(ctx, w, files[0].SectionReader, opts)
	}
	if !errors.Is(err, formats.ErrTruncated) {
		return err
	}
	job.Report(finding.New(finding.Truncated,
		"The trace is cut short, and the slim copy holds only its whole events. "+
			"Give the profiler time and disk space to finish its dump."), true)
	return nil
}
