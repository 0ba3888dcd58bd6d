package chrome

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/panics"
)

// segmentSize returns the size of the pieces into which the file is split. There are many more
// segments than cores, because the sections of a trace differ in cost per byte. But segments must
// not be small, since each ends in partly empty chunks of records.
func (o Options) segmentSize() int64 {
	const perCore, least, most = 16, 8 << 20, 32 << 20
	if o.segment > 0 {
		return int64(o.segment)
	}
	return min(max(o.File.Size()/int64(perCore*o.Cores), least), most)
}

// A segment is a stretch of the array of events. It is scanned from a guess of where its first
// event starts.
type segment struct {
	part
	start, stop int64 // of its first event, and of what follows its last
	limit       int64 // events that start before this offset are its own
	more        bool  // the array goes on at stop
	damage      trace.Damage
	splices     splices
	err         error
	done        chan struct{}
}

// collectAll reads the array from the current element to its end.
func (c *collector) collectAll(opts Options) error {
	if segments := opts.split(c.Offset()); len(segments) > 1 {
		return c.collectInParallel(opts, segments)
	}
	_, err := c.collectUntil(all)
	return err
}

// collectUntil collects the events that start before the offset limit. Its results are those of
// each.
func (c *collector) collectUntil(limit int64) (more bool, err error) {
	c.runAhead = c.collectRepeats
	return c.each(limit, c.collect)
}

// split divides the file from an offset on, if several cores can share it.
func (o Options) split(from int64) (segments []*segment) {
	if o.File == nil || o.Cores < 2 {
		return nil
	}
	for size := o.segmentSize(); from < o.File.Size(); from += size {
		segments = append(segments, &segment{start: from, limit: from + size, done: make(chan struct{})})
	}
	if len(segments) > 0 {
		segments[len(segments)-1].limit = all
	}
	return segments
}

// workers returns how many goroutines scan the file. Their own buffers do not count against the
// memory limit, so together they must take only a small part of it.
func (o Options) workers(limits trace.Limits) int {
	const memoryForEach = 32 << 20
	if limits.Memory == 0 {
		return o.Cores
	}
	return min(o.Cores, 2+int(limits.Memory/memoryForEach))
}

func (c *collector) collectInParallel(opts Options, segments []*segment) error {
	var taken atomic.Int64
	var workers sync.WaitGroup
	depth := c.Depth()
	for range min(opts.workers(c.trace.Limits), len(segments)) {
		worker := newCollector(opts.newParser(nil, c.trace.Limits), c.reading)
		worker.asKinetoWrote = c.asKinetoWrote
		workers.Go(func() { worker.scanSome(opts.File, segments, &taken, depth) })
	}
	defer func() {
		taken.Store(int64(len(segments)))
		workers.Wait()
		// Joining empties a segment, so records that remain lie beyond the array.
		c.needsPruning = c.needsPruning || slices.ContainsFunc(segments, (*segment).hasRecords)
	}()
	return c.joinAll(opts.File, segments, depth)
}

func (s *segment) hasRecords() bool { return s.Len()+s.Modules.Len() > 0 }

// scanSome scans the next segment that no other worker has taken, until none is left.
func (c *collector) scanSome(
	file *io.SectionReader, segments []*segment, taken *atomic.Int64, depth int,
) {
	defer c.Release()
	buf := make([]byte, 16<<10)
	for i := taken.Add(1) - 1; i < int64(len(segments)); i = taken.Add(1) - 1 {
		s := segments[i]
		if i > 0 {
			s.start = guessEvent(file, s.start, s.limit, buf)
		}
		if s.start >= 0 {
			c.scan(file, s, depth)
		}
		close(s.done)
	}
}

// joinAll adds the segments to the collector's own part as they finish, and leaves the collector
// after the array.
//
// Text inside a string can look like the start of an event, so a guess counts only if the previous
// segment stopped exactly there. Otherwise the stretch is scanned again from the true position.
func (c *collector) joinAll(file *io.SectionReader, segments []*segment, depth int) error {
	whole, damage, splices, position := c.part, c.Damage, c.splices, c.Offset()
	defer func() { c.part, c.Damage, c.splices = whole, damage, splices }()
	for _, s := range segments {
		<-s.done
		if position >= s.limit {
			continue // one event spans the whole segment
		}
		if s.start != position {
			c.events.Add(-int64(s.Len()))
			c.needsPruning = c.needsPruning || s.hasRecords()
			*s = segment{start: position, limit: s.limit}
			c.scan(file, s, depth)
		}
		whole.join(&s.part)
		splices.join(s.splices)
		damage, position = cmp.Or(damage, s.damage), s.stop
		if s.err != nil {
			return s.err
		}
		if !s.more {
			break
		}
	}
	c.Reset(io.NewSectionReader(file, position, file.Size()-position), position, depth-1)
	return nil
}

func (c *collector) scan(file *io.SectionReader, s *segment, depth int) {
	c.Reset(io.NewSectionReader(file, s.start, file.Size()-s.start), s.start, depth)
	s.Events = c.trace.NewEvents()
	c.part, c.splices = &s.part, splices{}
	s.err = panics.Call(func() (err error) {
		s.more, err = c.collectUntil(s.limit)
		return err
	})
	s.stop, s.damage, s.splices = c.Offset(), c.Damage, c.splices
	c.scanned.Add(s.stop - s.start)
}

// guessEvent returns the first offset in [from, limit) that looks like the start of an event, or
// -1.
func guessEvent(file io.ReaderAt, from, limit int64, buf []byte) int64 {
	const overlap = 512 // for the text between two events, and an event's first key
	for base := max(from-overlap, 0); base < limit; base += int64(len(buf) - overlap) {
		n, err := file.ReadAt(buf, base)
		for i, b := 0, buf[:n]; ; {
			closing := bytes.IndexByte(b[i:], '}')
			if closing < 0 {
				break
			}
			i += closing + 1
			next := nextEvent(b, i)
			if next < 0 || !hasEventKey(b[next+1:]) {
				continue
			}
			if at := base + int64(next); at >= from && at < limit {
				return at
			}
		}
		if err != nil {
			break // the file has ended, or the scan from the true position will meet the error
		}
	}
	return -1
}

func hasEventKey(b []byte) bool {
	b, quoted := bytes.CutPrefix(bytes.TrimLeft(b, " \t\r\n"), []byte(`"`))
	key, _, closed := bytes.Cut(b[:min(len(b), 8)], []byte(`"`))
	return quoted && closed && eventField(key) != unread
}
