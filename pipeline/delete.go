package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/aftertrace/aftertrace/internal/store"
)

// deleteSource removes the source if each of its files has a stored copy, a different file, that reads back the same.
func (t *task) deleteSource(ctx context.Context) error {
	if t.isLink() {
		t.result.Kept = "it is a symbolic link"
		return nil
	}
	if err := t.open(ctx); err != nil {
		return ignoreMissing(err)
	}
	copies := t.draft.copies()
	switch {
	case slices.ContainsFunc(copies, func(o Output) bool { return t.files.Is(t.dest.Location().Resolved().Join(o.Path)) }):
		t.result.Kept = "it is its own stored copy"
	case t.files.BeingWritten():
		t.result.Kept = "it is still open for writing"
	}
	if t.result.Kept != "" {
		return nil
	}
	for _, file := range t.readers(ctx, t.dog) {
		want := copies[0].Path
		if t.source.Dir {
			want = path.Join(t.slot.key, store.Printable(file.Name))
		}
		_, same, err := holds(ctx, t.dest, want, file, t.dog)
		if err != nil {
			return err
		}
		if !same {
			if err := t.files.Check(); err != nil {
				return err
			}
			return permanentError{fmt.Errorf("%s differs from its source, which is therefore kept: use --force to store it again", t.dest.Location().Join(want))}
		}
	}
	err := ignoreMissing(t.source.Remove(ctx))
	if t.result.Deleted = err == nil; err != nil {
		t.result.Kept = err.Error()
	}
	return nil
}

// ignoreMissing allows for another worker with the same event.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
