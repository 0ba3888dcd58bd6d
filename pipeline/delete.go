package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aftertrace/aftertrace/internal/setting"
	"github.com/aftertrace/aftertrace/internal/storage/layout"
	"github.com/aftertrace/aftertrace/internal/storage/store"
)

// deleteSource removes the source if each of its files has a stored copy that reads back the same
// and is a different file. If it keeps the source without an error, it returns the reason.
func (t *task) deleteSource(ctx context.Context, m *Manifest) (reason string, err error) {
	if m.isPruned() {
		return "its stored copy has been pruned, so it may be the only one", nil
	}
	if err := t.source.open(ctx); err != nil {
		return "", ignoreMissing(err)
	}
	if err := t.source.wait(ctx); err != nil {
		return "", ignoreMissing(err)
	}
	reason, err = t.reasonToKeep(ctx, m)
	if reason != "" || err != nil {
		return reason, err
	}
	differing, err := t.firstDifference(ctx, m)
	if err != nil {
		return "", err
	}
	if differing != "" {
		if err := t.source.files.Check(); err != nil {
			return "", err
		}
		err := fmt.Errorf("%s differs from its source, which is therefore kept",
			t.dest.Location().Join(differing))
		return "", permanentError{setting.Cures(setting.Verify, err)}
	}
	if err := t.awaitQuiet(ctx); err != nil {
		return "", err
	}
	// The trace is stored, so a source that cannot be removed does not fail its job.
	if refusal := ignoreMissing(t.source.files.Remove(ctx)); refusal != nil {
		reason = refusal.Error()
	}
	return reason, nil
}

func (t *task) reasonToKeep(ctx context.Context, m *Manifest) (string, error) {
	open, canTell := t.source.files.BeingWritten()
	switch {
	case t.isReachedThroughLink():
		return "it is reached through a symbolic link", nil
	case slices.ContainsFunc(m.copies(), func(o Output) bool { return t.mayBeSource(m, o) }):
		return "it is its own stored copy, or may be that under another name", nil
	case open:
		return "it is still open for writing", nil
	case t.mayBeUnfinished(m, canTell):
		return "it may be unfinished, and has changed within the last hour", nil
	case t.isNameInUse(m) && !t.source.files.RemovesExactly(ctx):
		return "its name was reused within the last hour, and this server is not known to honour " +
			"a conditional delete, so the next trace of that name could be deleted in its place", nil
	}
	if t.runner.config.Keep != nil {
		folder, name := t.request.sourceFolder(ctx)
		if reason := t.runner.config.Keep(ctx, folder, name, t.source.readers(ctx)); reason != "" {
			return reason, nil
		}
	}
	isCopy, err := t.isListedAsCopy(ctx)
	if isCopy {
		return "it is the stored copy that the manifest beside it lists", nil
	}
	return "", err
}

// quietPeriod is how long a source that may be unfinished must stay unchanged before it is removed.
const quietPeriod = time.Hour

// mayBeUnfinished reports whether a recent source shows two of the three signs that its writer has
// not finished: it is partial, it is a folder, or it is not known to be closed.
func (t *task) mayBeUnfinished(m *Manifest, knownClosed bool) bool {
	if time.Since(t.source.ModTime) >= quietPeriod {
		return false
	}
	doubts := 0
	if m.Status == Partial {
		doubts++
	}
	if t.source.Dir { // a folder's writer may have closed every file, and be working on the next
		doubts++
	}
	if !knownClosed {
		doubts++
	}
	return doubts >= 2
}

// isNameInUse reports whether a recent source has a name that an earlier trace had too.
func (t *task) isNameInUse(m *Manifest) bool {
	hasSuffix := layout.Side(m.Key) != layout.Side(t.request.key)
	return hasSuffix && time.Since(t.source.ModTime) < quietPeriod
}

// awaitQuiet lets a new source age for a few seconds, if its server may ignore the condition of a
// delete. A profiler that dumps often then reuses the name before the delete, which is noticed.
// One that dumps seldom is unlikely to hit the moment between the last check and the delete.
func (t *task) awaitQuiet(ctx context.Context) error {
	const quiet, step = 3 * time.Second, 100 * time.Millisecond
	wait := min(quiet-time.Since(t.source.ModTime), quiet) // The server's clock may be ahead.
	if wait <= 0 || t.source.files.RemovesExactly(ctx) {
		return nil
	}
	for ; wait > 0; wait -= step {
		store.Progress(ctx)
		select {
		case <-time.After(step):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// mayBeSource reports whether removing the source might remove this copy.
func (t *task) mayBeSource(m *Manifest, copied Output) bool {
	at := t.dest.Location().Resolved().Join(copied.Path)
	if t.source.files.Is(at) {
		return true
	}
	if madeFromIt := !copied.Found && m.Source.URL == t.source.id.URL; madeFromIt {
		return false
	}
	if !t.source.Dir && copied.Size != t.source.Size {
		return false
	}
	return !t.source.files.Apart(at)
}

// isListedAsCopy reports whether the source is a stored copy in any destination. The manifest that
// says so lies beside it, or beside a folder above it that was stored as one trace.
func (t *task) isListedAsCopy(ctx context.Context) (bool, error) {
	source := t.source.Location()
	at := source
	// Up to its root, above which nothing may be read.
	for range strings.Split(t.request.name, "/") {
		dir, name := at.Split()
		beside, err := t.runner.opener.Open(ctx, dir)
		if err != nil {
			return false, err
		}
		m, _, err := readRecord[Manifest](ctx, beside, path.Join(layout.Side(name), layout.Manifest))
		if err != nil {
			return false, err
		}
		for _, o := range m.copies() {
			key, _ := layout.OutputKey(layout.Side(name), m.Key, o.Path)
			if _, isSource := source.Rel(dir.Join(key)); isSource {
				return true, nil
			}
		}
		at = dir
	}
	return false, nil
}

// ignoreMissing drops the error of a file that is gone, as when another worker with the same event
// has removed it.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
