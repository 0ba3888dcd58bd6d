package catalogue

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aftertrace/aftertrace/internal/sidefolder"
	"github.com/aftertrace/aftertrace/internal/storage/store"
)

const (
	// readers is how many side folders are read at once. In a bucket each takes two round trips.
	readers = 32
	// backlog is how many side folders the listing may be ahead of the readers.
	backlog = 1 << 16
)

// scan lists the side folders of the destination, in order of path. Meanwhile it reads those that
// the cache lacks, and then it updates the cache. If keep is set, it is called concurrently with
// the JSON of each summary that was read.
func (c *Catalogue) scan(
	ctx context.Context, keep func(*Trace, []byte),
) ([]*storedTrace, *sidefolder.Listing, error) {
	if c.cache == nil {
		c.cache = c.loadCache()
	}
	c.found.Store(0)
	c.ready.Store(0)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	unread := make(chan *storedTrace, backlog)
	decoding := c.newDecodingLimit()
	var reading sync.WaitGroup
	var failures atomic.Int64
	for range readers {
		reading.Go(func() {
			for s := range unread {
				release := decoding.acquire(s.size())
				if whole, data := s.read(ctx, c.Options.Limits.Memory); whole != nil {
					s.trace.Kernels = c.cache.pack(whole.Kernels)
					if keep != nil {
						keep(s.trace, data)
					}
				}
				release()
				c.ready.Add(1)
				// Once the store is gone, each folder would fail in turn, and in a bucket only after
				// retries. So check the store at the first failure, and then once in each round.
				if s.storeFailed() && failures.Add(1)%readers == 1 {
					if err := c.checkListable(ctx); err != nil {
						cancel(err)
					}
				}
			}
		})
	}

	var stored []*storedTrace
	earlier := slices.Sorted(maps.Keys(c.cache.traces))
	folders, err := sidefolder.ListAgain(ctx, c.Opener, c.Dest, earlier, func(entry sidefolder.Entry) {
		hasFiles := entry.Manifest != nil || entry.Summary != nil
		s := &storedTrace{Entry: entry, traceFolder: c.Dest.Join(path.Dir(entry.Key))}
		if hasFiles || entry.Unfinished {
			stored = append(stored, s)
		}
		if !hasFiles {
			return
		}
		c.found.Add(1)
		if cached := c.cache.traces[s.Key]; cached != nil && cached.Version == s.version() {
			s.setTrace(*cached)
			c.ready.Add(1)
		} else {
			unread <- s
		}
	})
	if err != nil {
		cancel(err)
	}
	close(unread)
	reading.Wait()

	err = context.Cause(ctx)
	c.cache.update(stored, err == nil)
	if err := c.saveCache(); err != nil {
		c.Log.Warn("cannot write the cache, so what was read now will be read again", "error", err)
	}
	slices.SortFunc(stored, func(a, b *storedTrace) int { return comparePaths(a.Key, b.Key) })
	return stored, folders, err
}

// storeFailed reports whether the store did not give a file that it had listed.
func (s *storedTrace) storeFailed() bool {
	if s.err == nil {
		return s.trace == nil
	}
	_, fromStore := errors.AsType[*store.Error](s.err)
	return fromStore
}

// checkListable tells a store that has gone away from files that cannot be read, such as archived
// objects. It returns an error only for the former.
func (c *Catalogue) checkListable(ctx context.Context) error {
	dest, err := c.Opener.Open(ctx, c.Dest)
	if err != nil {
		return err
	}
	err = dest.Walk(ctx, "", func(string, store.Info) error { return fs.SkipAll })
	if errors.Is(err, fs.SkipAll) {
		return nil
	}
	return err
}

// comparePaths orders paths element by element. The order decides which of several copies counts.
func comparePaths(a, b string) int {
	return strings.Compare(strings.ReplaceAll(a, "/", "\x00"), strings.ReplaceAll(b, "/", "\x00"))
}
