package store

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"
)

func (b *bucket) ReadDir(ctx context.Context, key string, visit func(Info) error) error {
	var infos []Info
	folders := map[string]bool{}
	err := b.list(ctx, key, "/", nil, func(below string, info Info) error {
		// The slash after a folder whose name ends in two dots is escaped, so the service lists its
		// files here.
		relative := strings.TrimPrefix(below, path.Clean(key)+"/")
		if folder, _, nested := strings.Cut(relative, "/"); nested {
			info = Info{Name: folder, Dir: true}
		}
		if info.Dir {
			// It may come several times, as a prefix and as a marked object.
			folders[info.Name] = true
		} else {
			infos = append(infos, info)
		}
		return nil
	})
	if err != nil {
		return err
	}
	infos = slices.DeleteFunc(infos, func(info Info) bool {
		return isEmptyFile(info) && folders[info.Name]
	})
	for name := range folders {
		infos = append(infos, Info{Name: name, Dir: true})
	}
	slices.SortStableFunc(infos, func(a, b Info) int { return cmp.Compare(a.Name, b.Name) })
	return visitAll(infos, visit)
}

func isEmptyFile(info Info) bool { return !info.Dir && info.Size == 0 && info.Err == nil }

func (b *bucket) Walk(ctx context.Context, key string, visit func(key string, info Info) error) error {
	return b.walk(ctx, key, nil, visit)
}

// WalkInSections is Store.Walk for all of a store. In a bucket it also starts to list from each of
// the given keys, all at once, which takes about one more request for each. It is fastest if they
// divide the files evenly. They need not exist, and do not change what is visited.
func WalkInSections(
	ctx context.Context, s Store, starts []string, visit func(key string, info Info) error,
) error {
	if b, inBucket := s.(*bucket); inBucket {
		return b.walk(ctx, "", starts, visit)
	}
	return s.Walk(ctx, "", visit)
}

func (b *bucket) walk(
	ctx context.Context, key string, starts []string, visit func(key string, info Info) error,
) error {
	// An empty object may stand for a folder. It is held back until the listing,
	// which is in order of name, has passed the place of that folder's files.
	var held []entry
	release := func(passed func(folder string) bool) error {
		for len(held) > 0 && passed(held[len(held)-1].key+"/") {
			last := held[len(held)-1]
			held = held[:len(held)-1]
			if err := visit(last.key, last.info); err != nil {
				return err
			}
		}
		return nil
	}
	err := b.list(ctx, key, "", starts, func(key string, info Info) error {
		held = slices.DeleteFunc(held, func(e entry) bool { return strings.HasPrefix(key, e.key+"/") })
		if err := release(func(folder string) bool { return key > folder }); err != nil {
			return err
		}
		switch {
		case info.Dir:
			return nil
		case isEmptyFile(info):
			held = append(held, entry{key, info})
			return nil
		}
		return visit(key, info)
	})
	if err != nil {
		return err
	}
	return release(func(string) bool { return true })
}

// An entry is a key with its Info.
type entry struct {
	key  string
	info Info
}

// A listing turns the objects below one folder into entries.
type listing struct {
	store  *bucket
	key    string
	folder string // the path of key, with a slash at its end unless it is empty
	visit  func(key string, info Info) error
	// taken has the paths with several spellings that have been visited already.
	taken map[string]bool
	// later has the files that were listed under a path's second or third spelling. They are
	// visited last, since an object with the first spelling takes precedence.
	later []spelled
}

// spelled is an object with its path, and the rank of its name among that path's spellings.
type spelled struct {
	object
	path string
	rank int
}

// list calls visit for what lies below key, under every spelling of its path. Any starts are those
// of WalkInSections.
func (b *bucket) list(
	ctx context.Context, key, delimiter string, starts []string,
	visit func(key string, info Info) error,
) error {
	l := &listing{
		store: b, key: key, folder: strings.TrimPrefix(b.path(key)+"/", "/"),
		visit: visit, taken: map[string]bool{},
	}
	var startNames []string
	for _, start := range starts {
		startNames = append(startNames, b.client.names.escaped(b.path(start)))
	}
	slices.Sort(startNames)
	for i, prefix := range b.client.names.spellings(l.folder) {
		q := query{prefix: prefix, delimiter: delimiter, limit: b.pageSize}
		var err error
		if i == 0 && len(starts) > 0 {
			err = l.addSections(ctx, q, startNames)
		} else {
			err = l.addPages(ctx, q)
		}
		if i > 0 && errors.Is(err, errBadName) {
			continue // the service can hold nothing under this spelling
		}
		if err != nil {
			return err
		}
	}
	slices.SortFunc(l.later, func(a, b spelled) int {
		return cmp.Or(cmp.Compare(a.path, b.path), a.rank-b.rank)
	})
	for _, file := range l.later {
		if err := l.addAmbiguous(file.path, file.object); err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) addPages(ctx context.Context, q query) error {
	return l.eachPage(ctx, q, func(page []object) (more bool, err error) {
		return true, l.addPage(page, q.prefix)
	})
}

func (l *listing) addPage(page []object, prefix string) error {
	for _, o := range page {
		if err := l.add(o, prefix); err != nil {
			return err
		}
	}
	return nil
}

// eachPage calls visit with the pages of a query, for as long as it asks for more.
func (l *listing) eachPage(
	ctx context.Context, q query, visit func(page []object) (more bool, err error),
) error {
	for pages := 1; ; pages++ {
		// After many pages, what a server prepares in vain at the end is little beside what it saves.
		const manyPages = 16
		q.mayStopEarly = q.mayStopEarly && pages < manyPages
		page, next, err := l.page(ctx, q)
		if err != nil {
			return err
		}
		if more, err := visit(page); !more || err != nil || next == "" {
			return err
		}
		q.token = next
	}
}

func (l *listing) page(ctx context.Context, q query) (page []object, next string, err error) {
	ctx, timer := l.store.watch(ctx)
	defer timer.Close()
	page, next, err = l.store.client.list(ctx, q)
	return page, next, l.store.fail(ctx, "list", l.key, err)
}

func (l *listing) add(o object, prefix string) error {
	if !o.isPrefix && strings.HasSuffix(o.name, "/") {
		if o.size > 0 {
			return l.addUnreadable(o, errNoPath)
		}
		// Consoles make such an object to stand for a folder.
		o.isPrefix = true
	}
	if o.name == prefix {
		return nil
	}
	if l.store.client.names.isPlain(o.name) && strings.HasPrefix(o.name, l.folder) {
		return l.addReadable(o.name, o)
	}
	objectPath, ok := l.store.client.names.pathOf(o.name)
	if !ok || !strings.HasPrefix(objectPath, l.folder) {
		return l.addUnreadable(o, errNoPath)
	}
	spellings := l.store.client.names.spellings(objectPath)
	switch {
	case len(spellings) == 1, o.isPrefix, o.isMarked:
		return l.addReadable(objectPath, o)
	case spellings[0] == o.name:
		return l.addAmbiguous(objectPath, o)
	}
	l.later = append(l.later, spelled{o, objectPath, slices.Index(spellings, o.name)})
	return nil
}

// addAmbiguous adds a file whose path has several spellings. Only the first such file can be opened
// by that path, so the others get an error.
func (l *listing) addAmbiguous(objectPath string, o object) error {
	if l.taken[objectPath] {
		return l.addUnreadable(o, errSamePath)
	}
	l.taken[objectPath] = true
	return l.addReadable(objectPath, o)
}

func (l *listing) addReadable(objectPath string, o object) error {
	key := path.Join(l.key, strings.TrimPrefix(objectPath, l.folder))
	return l.visit(key, o.info(path.Base(key)))
}

// addUnreadable adds an entry with an error. Its name is one harmless element, in case a caller
// joins it to a path.
func (l *listing) addUnreadable(o object, cause error) error {
	at := l.store.at
	at.Path = o.name
	name := strings.ReplaceAll(url.PathEscape(o.name), ".", "%2E")
	err := &Error{Op: "read", At: at, Err: cause}
	return l.visit(path.Join(l.key, name), Info{Name: name, Size: o.size, Err: err})
}

// firstObject returns the first object whose name starts with a prefix, or the zero object if there
// is none. It returns the SDK's error as it is.
func (b *bucket) firstObject(ctx context.Context, prefix string) (object, error) {
	q := query{prefix: prefix, limit: 1}
	for {
		page, next, err := b.client.list(ctx, q)
		switch {
		case err != nil && errors.Is(b.client.kindOf(err), errBadName):
			return object{}, nil
		case err != nil:
			return object{}, err
		case len(page) > 0:
			return page[0], nil
		case next == "":
			return object{}, nil
		}
		q.token = next // Azure may answer with an empty page
	}
}
