package sidefolder

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/aftertrace/aftertrace/formats"
	"github.com/aftertrace/aftertrace/internal/storage/layout"
	"github.com/aftertrace/aftertrace/internal/storage/store"
)

// An Entry is a side folder as a listing shows it. Its Store is the folder that was listed.
// A side folder with none of the three files only holds notes that point to other keys, or has
// lost its manifest.
type Entry struct {
	Folder
	// Manifest and Summary describe manifest.json and summary.json. They are nil if absent.
	Manifest, Summary *store.Info
	// Unfinished says that a job has claimed the folder, and has not written a manifest yet.
	Unfinished bool
}

// A Listing is what List found apart from the side folders.
type Listing struct {
	// Problems are the errors of the folders and objects that could not be listed.
	Problems []error

	dest    store.Store
	visit   func(Entry)
	sides   map[string]*Entry
	visited map[string]bool
	// traceNames are the keys outside the side folders that have the name of a trace.
	traceNames []string
	// mu is held while a file is added, since a local destination is listed concurrently.
	mu sync.Mutex
}

// List calls visit once for each side folder below dest. The calls come in no fixed order and
// never concurrently, and most come while the listing is still under way. List reads no file and
// follows no link to a folder. In a bucket it makes one flat listing.
//
// The error says that dest itself cannot be listed.
func List(
	ctx context.Context, opener *store.Opener, dest store.Location, visit func(Entry),
) (*Listing, error) {
	return ListAgain(ctx, opener, dest, nil, visit)
}

// ListAgain is List for a caller that has the sorted keys of the side folders from an earlier
// listing. With those, a large bucket is listed in several sections at once.
func ListAgain(
	ctx context.Context, opener *store.Opener, dest store.Location, earlier []string,
	visit func(Entry),
) (*Listing, error) {
	s, err := opener.Open(ctx, dest)
	if err != nil {
		return nil, err
	}
	l := &Listing{dest: s, visit: visit, sides: map[string]*Entry{}, visited: map[string]bool{}}
	if dest.IsLocal() {
		err = l.walkLocal(ctx)
	} else {
		err = store.WalkInSections(ctx, s, sectionStarts(earlier), func(key string, info store.Info) error {
			l.add(key, info)
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(l.sides)) {
		l.visitOnce(l.sides[key])
	}
	return l, nil
}

// sectionStarts returns the keys that divide side folders into sections of equal size.
func sectionStarts(sides []string) (starts []string) {
	// A section costs a request of its own, so it should take several pages.
	const leastFolders, mostSections = 1000, 8
	sections := min(len(sides)/leastFolders, mostSections)
	for i := 1; i < sections; i++ {
		starts = append(starts, sides[i*len(sides)/sections])
	}
	return starts
}

// add takes note of a listed file. A key that ends in a slash stands for a side folder itself.
func (l *Listing) add(key string, info store.Info) {
	l.mu.Lock()
	defer l.mu.Unlock()
	folder := path.Dir(key)
	switch {
	case info.Err != nil:
		l.Problems = append(l.Problems, info.Err)
	case layout.IsSide(folder) && !layout.IsOurs(path.Dir(folder)):
		l.addSideFile(folder, info)
	case !layout.IsOurs(key) && formats.JudgeName(key).Possible:
		l.traceNames = append(l.traceNames, key)
	}
}

func (l *Listing) addSideFile(folder string, info store.Info) {
	entry := l.sides[folder]
	if entry == nil {
		entry = &Entry{Folder: Folder{Store: l.dest, Key: folder}}
		l.sides[folder] = entry
	}
	switch info.Name {
	case layout.Manifest:
		entry.Manifest, entry.Unfinished = new(info), false
	case layout.Summary:
		entry.Summary = new(info)
	case layout.Pending:
		entry.Unfinished = entry.Manifest == nil
	}
	if entry.Manifest != nil && entry.Summary != nil {
		l.visitOnce(entry)
	}
}

func (l *Listing) visitOnce(entry *Entry) {
	if !l.visited[entry.Key] {
		l.visited[entry.Key] = true
		l.visit(*entry)
	}
}

// walkLocal does for a local folder what one flat listing does for a bucket. Here each file's size
// and time take a system call, and on a network share a round trip. So it asks only about the
// files that an Entry describes, and works on several folders at once.
func (l *Listing) walkLocal(ctx context.Context) error {
	const foldersAtOnce = 16
	var group errgroup.Group
	group.SetLimit(foldersAtOnce)
	err := l.listFolder(ctx, &group, "")
	_ = group.Wait() // Errors below the top folder go to Problems.
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (l *Listing) listFolder(ctx context.Context, group *errgroup.Group, folder string) error {
	at := l.dest.Location().Join(folder)
	entries, err := os.ReadDir(at.Path)
	for _, entry := range entries {
		key := path.Join(folder, entry.Name())
		enter := func() error {
			l.enter(ctx, group, key)
			return nil
		}
		if entry.Type().IsRegular() {
			l.add(key, store.Info{Name: entry.Name()})
		} else if entry.IsDir() && ctx.Err() == nil && !group.TryGo(enter) {
			l.enter(ctx, group, key)
		}
	}
	return store.LocalError("list", at, err)
}

func (l *Listing) enter(ctx context.Context, group *errgroup.Group, folder string) {
	switch name := path.Base(folder); {
	case layout.IsSide(name):
		l.add(folder+"/", store.Info{})
		// The manifest is written last, so once it is there, so is all that it lists.
		if !l.statFile(ctx, path.Join(folder, layout.Manifest)) {
			l.statFile(ctx, path.Join(folder, layout.Pending))
		}
		l.statFile(ctx, path.Join(folder, layout.Summary))
	case !layout.IsOurs(name):
		err := l.listFolder(ctx, group, folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			l.add(folder, store.Info{Err: err})
		}
	}
}

// statFile adds a local file, and reports whether it exists.
func (l *Listing) statFile(ctx context.Context, key string) bool {
	// The store opens each folder on the way, which takes three times as long.
	// Only a link needs that care.
	file, err := os.Lstat(l.dest.Location().Join(key).Path)
	if err == nil && file.Mode().IsRegular() {
		l.add(key, store.LocalInfo(file))
		return true
	}
	info, err := l.dest.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	info.Name, info.Err = path.Base(key), err
	l.add(key, info)
	return true
}

// Orphans returns the sorted keys of the traces below the destination that have no side folder.
// Such a trace is a stored copy whose side folder is gone, or a source that lies in the
// destination. A caller that has read the manifests can tell the stored sources by their
// Source.URL.
//
// It reads the first bytes of a file whose name leaves it open whether it is a trace.
// If there is no orphan and no such file, it makes no request.
func (l *Listing) Orphans(ctx context.Context) []string {
	var orphans []string
	for _, key := range l.traceNames {
		if !l.hasSideFolder(key) && l.isTrace(ctx, key) && !l.wasJustClaimed(ctx, key) {
			orphans = append(orphans, key)
		}
	}
	slices.Sort(orphans)
	return orphans
}

// hasSideFolder looks at the folders above a file too, since a folder can be stored as one trace.
func (l *Listing) hasSideFolder(key string) bool {
	for ; key != "."; key = path.Dir(key) {
		if l.sides[layout.Side(key)] != nil {
			return true
		}
	}
	return false
}

func (l *Listing) isTrace(ctx context.Context, key string) bool {
	if formats.JudgeName(key).Certain {
		return true
	}
	file, err := l.dest.Open(ctx, key)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	return formats.Detect(ctx, file).Profile
}

// wasJustClaimed reports whether a job made the side folder after the listing had passed its place.
func (l *Listing) wasJustClaimed(ctx context.Context, key string) bool {
	// In this order, a job that finishes meanwhile is seen in one file or the other.
	return slices.ContainsFunc([]string{layout.Pending, layout.Manifest}, func(name string) bool {
		_, err := l.dest.Stat(ctx, path.Join(layout.Side(key), name))
		return err == nil
	})
}
