package read

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aftertrace/aftertrace/formats/internal/arena"
	"github.com/aftertrace/aftertrace/formats/internal/read/assemble"
	"github.com/aftertrace/aftertrace/formats/internal/read/chrome"
	"github.com/aftertrace/aftertrace/formats/internal/read/sniff"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// Options set how a file is read.
type Options struct {
	Limits trace.Limits
	Cores  int
	// Scratch is the folder for the records that spill, and for the temporary copy that a format
	// with NeedsFile may need. If it is empty, the system's temporary folder is used.
	Scratch string
	Share   trace.Share // may be nil
	// Arena, if set, holds the records in place of a new arena in Scratch.
	Arena *arena.Arena
	// Slimmer, if set, surveys a file of a Streamed format, whose events are then not held.
	Slimmer *chrome.Slimmer
}

// An Input is an open file, for one call of a Format's Read or Check.
type Input struct {
	*sniff.Content
	Options

	ctx      context.Context
	surveyed int // events that were read and not held
}

func open(ctx context.Context, src io.Reader, opts Options) *Input {
	opts.Limits = opts.Limits.OrDefaults()
	return &Input{Content: sniff.Open(ctx, src, opts.Limits), Options: opts, ctx: ctx}
}

// A Result is the outcome of reading one file.
type Result struct {
	Trace      *trace.Trace
	Format     *Format
	Compressed bool
	// Events is the number of events that were read, whether or not Trace holds them.
	Events int
	// Err is one of the errors of package trace if the file itself is at fault.
	Err error
}

// Load reads src, whatever its format.
func Load(ctx context.Context, src io.Reader, opts Options) Result {
	in := open(ctx, src, opts)
	defer in.Close()
	if opts.Cores > 1 {
		in.Overlap()
	}
	format, t := Detect(in.Head), trace.New(opts.Limits, cmp.Or(opts.Arena, arena.New(opts.Scratch)))
	t.Format, t.Budget.Share = format.Name, opts.Share
	if opts.Share != nil {
		t.Arena.Progress = opts.Share.Progress
	}
	err := format.read(in, t)
	if errors.Is(err, trace.ErrNotTrace) {
		err = cmp.Or(readOn(in), err)
	}
	if exceeded := trace.OutOfMemory(err); exceeded != nil && !format.NeedsFile {
		done, all := in.Progress()
		exceeded.Extrapolate(t.Budget, done, all)
	}
	if err == nil || errors.Is(err, trace.ErrCut) {
		err = cmp.Or(t.Settle(t.TableCost()), err)
	}
	events := max(in.surveyed, t.Len()+t.Frames)
	if err != nil && !errors.Is(err, trace.ErrCut) && t.Arena.Spilling() {
		t.Discard() // Other stages may need the room on the disk.
	}
	t.Damage.Offset += in.Skipped
	dropRedundantBaseTime(t)
	if exact := Named(t.Format); exact != unknown {
		format = exact
	}
	if reason, ok := errors.AsType[assemble.Unsupported](err); ok {
		const refusal = "This is a file of the format %s that cannot be read. %s"
		format = &Format{Name: format.Name, Refusal: fmt.Sprintf(refusal, format.Name, reason)}
	}
	return Result{Trace: t, Format: format, Compressed: in.Compressed, Events: events, Err: err}
}

// dropRedundantBaseTime clears the trace's base time if its events have Unix times already, as in
// an export of Nsight Systems with normalized timestamps. No profile lasts for decades.
func dropRedundantBaseTime(t *trace.Trace) {
	const decade = int64(10 * 365 * 24 * time.Hour)
	for _, list := range []*trace.List{&t.Operators, &t.Launches, &t.Device} {
		for _, r := range list.All() {
			if r.Start > decade && r.Start > t.Header.BaseTime/2 {
				t.Header.BaseTime = 0
			}
			break
		}
	}
}

func (f *Format) read(in *Input, t *trace.Trace) error {
	if f.Read == nil {
		return trace.ErrNotTrace
	}
	if !f.NeedsFile || in.File != nil {
		return f.Read(in, t)
	}
	// What a cut stream gave is still worth reading.
	copyErr := in.CopyToFile(in.Scratch)
	if copyErr != nil && !errors.Is(copyErr, trace.ErrCut) {
		return copyErr
	}
	return cmp.Or(f.Read(in, t), copyErr)
}

// readOn reads further into content that does not look like a trace. It may be a trace after all,
// whose read failed or whose compression is damaged, and that error is the better one to report.
func readOn(content io.Reader) error {
	_, err := io.Copy(io.Discard, io.LimitReader(content, 16<<20))
	return err
}

// Cut reports whether the file ends early. The events before that are good.
func (r Result) Cut() bool { return errors.Is(r.Err, trace.ErrCut) }

// Identify returns the format of src, as far as its start tells.
func Identify(ctx context.Context, src io.Reader) *Format {
	in := open(ctx, src, Options{})
	defer in.Close()
	format := Detect(in.Head)
	if format.Narrow != nil {
		return cmp.Or(format.Narrow(in), format)
	}
	return format
}

// Check runs Format.Check on a file of any format. A compressed file also counts as finished if its
// compressed stream ends properly.
func Check(ctx context.Context, file *io.SectionReader, limits trace.Limits) (finished bool, err error) {
	in := open(ctx, file, Options{Limits: limits})
	defer in.Close()
	if format := Detect(in.Head); format.Check != nil {
		finished, err = format.Check(in)
	}
	if err != nil || !in.Compressed {
		return finished, err
	}
	_, err = io.Copy(io.Discard, in)
	return err == nil && !isBlank(in.Head), err
}
