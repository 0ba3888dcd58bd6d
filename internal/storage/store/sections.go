package store

import (
	"context"
	"slices"
	"sync"
)

// A section is the stretch of a listing from one name up to the first object of the next section.
// The pages of a listing come one after another, but several sections can be listed at once.
//
// A section ends only where it meets that very object. So nothing is lost or repeated if objects
// come and go, or if a server has another order of names or ignores the name to start from. Such a
// section just goes on, and the later ones are not used.
type section struct {
	// first is the name of its first object, or empty if it has none. It is set before started is
	// closed.
	first   string
	started chan struct{}
	pages   chan []object
	// These are set before pages is closed.
	meetsNext bool
	err       error
}

// pagesAhead is how many pages a section may hold until its turn comes.
const pagesAhead = 256

// addSections adds the same objects as addPages, in the same order. The sections after the first
// start from the given names, which are sorted.
func (l *listing) addSections(ctx context.Context, q query, starts []string) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	sections := make([]*section, 1+len(starts))
	for i := range sections {
		sections[i] = &section{started: make(chan struct{}), pages: make(chan []object, pagesAhead)}
	}
	for i, from := range slices.Concat([]string{""}, starts) {
		q := q
		q.from, q.mayStopEarly = from, true
		running.Go(func() { sections[i].list(ctx, l, q, sections[i+1:]) })
	}
	for _, s := range sections {
		for page := range s.pages {
			if err := l.addPage(page, q.prefix); err != nil {
				return err
			}
		}
		if !s.meetsNext {
			return s.err
		}
	}
	return nil
}

func (s *section) list(ctx context.Context, l *listing, q query, later []*section) {
	defer close(s.pages)
	start := sync.OnceFunc(func() { close(s.started) })
	defer start()
	s.err = l.eachPage(ctx, q, func(page []object) (more bool, err error) {
		if s.first == "" && len(page) > 0 {
			s.first = page[0].name
			start()
		}
		if len(later) > 0 {
			<-later[0].started
			if end := slices.IndexFunc(page, later[0].startsWith); end >= 0 {
				page, s.meetsNext = page[:end], true
			}
		}
		select {
		case s.pages <- page:
			return !s.meetsNext, nil
		case <-ctx.Done():
			s.meetsNext = false
			return false, context.Cause(ctx)
		}
	})
}

func (s *section) startsWith(o object) bool { return o.name == s.first }
