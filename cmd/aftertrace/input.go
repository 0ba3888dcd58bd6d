package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/fleet/discover"
	"github.com/aftertrace/aftertrace/internal/storage/store"
)

// An input is one trace, open for reading: a stream, a file, or a folder of files.
type input struct {
	name   string
	stream io.ReadCloser
	files  *store.Files
	// unfinished is set if a part of the trace is still in a journal beside it.
	unfinished *formats.Finding
}

// openInput opens what an argument names. A folder that holds one trace stands for that trace.
func (a *app) openInput(ctx context.Context, arg, scratch string) (*input, error) {
	if arg == "-" {
		return &input{name: "standard input", stream: io.NopCloser(a.stdin)}, nil
	}
	at, err := store.Parse(arg)
	if err != nil {
		return nil, asUsage(err)
	}
	if isPipe(at) {
		pipe, err := os.Open(at.Path)
		return &input{name: at.String(), stream: pipe}, store.LocalError("read", at, err)
	}
	source, err := a.opener.Inspect(ctx, at, formats.FolderFiles)
	if errors.Is(err, store.ErrFolder) {
		if at, err = a.onlyTrace(ctx, at); err == nil {
			source, err = a.opener.Inspect(ctx, at, formats.FolderFiles)
		}
	}
	if err != nil {
		return nil, err
	}
	files, err := source.Open(ctx, scratch)
	if err != nil {
		return nil, err
	}
	in := &input{name: at.String(), files: files}
	if folder, name, err := a.opener.Holder(ctx, at); err == nil { // Inspect has opened it already
		in.unfinished = formats.CheckJournals(store.FS(ctx, folder, "."), name)
	}
	return in, nil
}

// isPipe reports whether a location is a pipe, a device or the like, which can be read only once.
func isPipe(at store.Location) bool {
	if !at.IsLocal() {
		return false
	}
	info, err := os.Stat(at.Path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

const noResultsHint = "If a ROCm profiler ran vLLM, it did record the worker process, but vLLM " +
	"killed that before the data was written. Run with VLLM_ENABLE_V1_MULTIPROCESSING=0, " +
	"which changes the performance measured"

// onlyTrace returns the one trace in a folder, or an error that says why there is not just one.
func (a *app) onlyTrace(ctx context.Context, dir store.Location) (store.Location, error) {
	var found []discover.Trace
	finder := discover.Finder{Opener: &a.opener, Copies: true}
	err := finder.Find(ctx, dir, &discover.LeftOut{}, func(t discover.Trace) error {
		found = append(found, t)
		return nil
	})
	if err != nil {
		return dir, err
	}
	if best, ok := a.bestOfOneProcess(ctx, found); ok {
		return best, nil
	}
	switch len(found) {
	case 0:
		return dir, fmt.Errorf("%s holds no trace: check the path, and that the "+
			"profiler was stopped. %s", dir, noResultsHint)
	case 1:
		return found[0].At, nil
	}
	return dir, fmt.Errorf("%s holds %d traces, such as %s: name one, or see them "+
		"side by side with `aftertrace summary`",
		dir, len(found), found[0].Key)
}

// bestOfOneProcess returns the most informative of some files, if they are all formats of one
// profiled process.
func (a *app) bestOfOneProcess(
	ctx context.Context, found []discover.Trace,
) (best store.Location, ok bool) {
	ofAnother := func(t discover.Trace) bool {
		return formats.JudgeName(t.Key).Process != formats.JudgeName(found[0].Key).Process
	}
	if len(found) < 2 || slices.ContainsFunc(found, ofAnother) {
		return best, false
	}
	// Of two files in one format, the shorter name wins. That prefers rocprofv3's list of kernels to
	// its counters.
	found = slices.SortedStableFunc(slices.Values(found), func(a, b discover.Trace) int {
		return len(a.Key) - len(b.Key)
	})
	highest := 0
	for _, t := range found {
		file, err := a.opener.OpenFile(ctx, t.At)
		if err != nil {
			return best, false
		}
		preference := formats.Detect(ctx, file).Preference
		file.Close()
		if preference > highest {
			best, highest = t.At, preference
		}
	}
	return best, highest > 0
}

func (in *input) isFolder() bool {
	return in.files != nil && (len(in.files.List) != 1 || in.files.List[0].Name != "")
}

func (in *input) read(ctx context.Context, opts formats.Options) (profile *formats.Profile, err error) {
	switch {
	case in.stream != nil:
		return formats.Read(ctx, in.name, in.stream, opts)
	case in.isFolder():
		profile, err = formats.ReadFolder(ctx, in.files.ByName(), opts)
	default:
		profile, err = formats.Read(ctx, in.name, in.files.List[0].SectionReader, opts)
	}
	if err := in.files.Conclude(err); err != nil {
		return nil, err
	}
	if in.unfinished != nil {
		profile.Table.Findings = append(profile.Table.Findings, *in.unfinished)
	}
	return profile, nil
}

func (in *input) close() {
	if in.stream != nil {
		in.stream.Close()
	}
	if in.files != nil {
		in.files.Close()
	}
}
