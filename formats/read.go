// Package formats reads profiler traces and builds PyTorch's table from them.
//
// It detects the format from the content, plain or compressed with gzip or zstd: PyTorch (Kineto)
// and other Chrome traces, JAX's XPlane, what ROCm's profilers write, and Nsight Systems' SQLite
// export. docs/formats.md lists them all. What is wrong with a trace is a Finding, not an error.
package formats

import (
	"cmp"
	"context"
	"io"
	"runtime"

	"github.com/aftertrace/aftertrace/formats/internal/read"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/producer/naming"
)

// Options set how a trace is read. The zero value is ready to use.
type Options struct {
	// Cores is how many goroutines share the work; 0 means GOMAXPROCS.
	Cores  int
	Limits Limits
	// Scratch is the folder for the events that do not fit in Limits.Memory. A database that comes
	// compressed or as a stream is unpacked there too. Nothing stays there. Empty means the system's
	// folder for temporary files, which is not used for events if it is itself in memory.
	Scratch string
	// Share, if set, is asked for more memory when Limits.Memory is reached. Events go to Scratch
	// only once it refuses.
	Share MemoryShare
}

// A MemoryShare is one job's part of some larger memory. A *pipeline.Job is one. Its methods must be
// safe for concurrent use, and must not wait.
type MemoryShare interface {
	// GrowMemory reports whether the share has grown by this many bytes.
	GrowMemory(bytes int64) bool
	// Progress is called now and then while events that have spilled are analysed. That can take
	// minutes, in which nothing is read.
	Progress()
}

// Limits bound what one input may cost. Input beyond one gets the finding
// limit_exceeded. A zero field takes its default, which no real trace reaches.
type Limits struct {
	Depth       int   // levels of nesting in JSON; 256
	StringBytes int   // length of one string; 16 MiB
	Names       int   // distinct names, and distinct threads; 1 million
	Events      int   // events held, which Python frames are not; 500 million
	Unzipped    int64 // size of compressed input once unzipped; 256 GiB
	Memory      int64 // bytes for the names, and the events that are not in Scratch; no limit
}

// OrDefaults returns l with its zero fields filled in.
func (l Limits) OrDefaults() Limits { return Limits(trace.Limits(l).OrDefaults()) }

func (o Options) cores() int { return cmp.Or(o.Cores, runtime.GOMAXPROCS(0)) }

func (o Options) forReader() read.Options {
	return read.Options{
		Limits: trace.Limits(o.Limits), Cores: o.cores(), Scratch: o.Scratch, Share: o.Share,
	}
}

// Read reads one trace. Its name, a slash-separated path, tells the producer
// and the rank, and may be empty. If src is an *io.SectionReader, all of it is
// read, and a plain JSON trace in it is scanned on several cores.
//
// The error is one of src, ctx or Options.Scratch. A trace that is empty, corrupt or no trace at
// all gives a Profile whose Table has a finding and no numbers.
func Read(ctx context.Context, name string, src io.Reader, opts Options) (*Profile, error) {
	return newReading(read.Load(ctx, src, opts.forReader())).profile(naming.Parse(name), opts)
}

// A reading is the outcome of reading one file.
type reading struct {
	trace      *trace.Trace
	format     *read.Format
	compressed bool
	events     int // those that were read, whether or not the trace holds them
	err        error
}

func newReading(r read.Result) reading {
	return reading{
		trace: r.Trace, format: r.Format, compressed: r.Compressed, events: r.Events, err: r.Err,
	}
}
