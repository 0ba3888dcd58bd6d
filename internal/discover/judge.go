package discover

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/aftertrace/aftertrace/internal/layout"
	"github.com/aftertrace/aftertrace/internal/sniff"
	"github.com/aftertrace/aftertrace/internal/store"
	"github.com/aftertrace/aftertrace/pipeline"
)

// judge returns the reason to leave a candidate out, if there is one, reading as little as it can.
func (f *Finder) judge(ctx context.Context, t Trace) (Reason, error) {
	if t.named {
		return "", nil
	}
	if t.maybeOurs {
		if ours, err := f.isStoredCopy(ctx, t); ours || err != nil {
			return Ours, err
		}
	}
	if t.certain || f.Known != nil && f.Known(ctx, t.Event()) {
		return "", nil
	}
	dir, name := t.At.Resolved().Split()
	s, err := f.Opener.Open(ctx, dir)
	if err != nil {
		return "", err
	}
	r, err := s.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer r.Close()
	head := &errorKeeper{r: r}
	if sniff.Of(ctx, head).IsProfile() {
		return "", nil
	}
	return Unrelated, head.err
}

// An errorKeeper tells a file that could not be read from one that holds no trace.
type errorKeeper struct {
	r   io.Reader
	err error
}

func (k *errorKeeper) Read(p []byte) (int, error) {
	n, err := k.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		k.err = err
	}
	return n, err
}

// isStoredCopy reports whether the side folder beside a file or folder says that a job wrote it.
func (f *Finder) isStoredCopy(ctx context.Context, t Trace) (bool, error) {
	dir, name := t.At.Split()
	s, err := f.Opener.Open(ctx, dir)
	if err != nil {
		return false, err
	}
	// In this order, a job that finishes meanwhile is seen in one or the other.
	for _, record := range []string{layout.Pending, layout.Manifest} {
		data, err := store.ReadFile(ctx, s, path.Join(layout.Side(name), record))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrUnusableKey) {
			continue
		} else if err != nil {
			return false, err
		}
		var m pipeline.Manifest
		_ = json.Unmarshal(data, &m) // a damaged record lists nothing
		for _, stage := range m.Stages {
			for _, o := range stage.Outputs {
				first, _, _ := strings.Cut(strings.TrimPrefix(o.Path, path.Dir(m.Key)+"/"), "/")
				// With another size, its producer has written a new trace over it.
				if o.Trace && !o.Found && first == name && (t.Dir || o.Size == t.Size) {
					return true, nil
				}
			}
		}
	}
	return false, nil
}
