// Package store reads and writes files in a local folder or a bucket. A file is never visible under
// its final name before it is whole. This is the only package that uses the cloud SDKs.
//
// An Opener gives the Store at a Location. Inspect turns a file or folder in a store into a Source,
// which can be opened as local Files, checked for changes, and removed.
package store

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// A Store is a folder, local or in a bucket. Keys are slash-separated paths below it, and the empty
// key is the folder itself. Errors are of type *Error, and wrap fs.ErrNotExist, fs.ErrExist,
// fs.ErrPermission, ErrRefused or ErrUnusableKey where one fits.
type Store interface {
	// Stat describes a file or a folder. In a bucket it finds a folder only if an empty object of
	// that name stands for it.
	Stat(ctx context.Context, key string) (Info, error)
	// ReadDir calls visit for each entry of a folder, in order of name.
	ReadDir(ctx context.Context, key string, visit func(Info) error) error
	// Walk calls visit with the key of each file below a folder, at any depth and in no fixed
	// order. It reads no file, and follows no link. In a bucket it is one flat listing, visited
	// page by page.
	Walk(ctx context.Context, key string, visit func(key string, info Info) error) error
	// Open returns a file's bytes as they are stored.
	Open(ctx context.Context, key string) (io.ReadCloser, error)
	// Create starts a file, which stays invisible until its Commit. ctx must last until then.
	Create(ctx context.Context, key string, mode Mode) (Writer, error)
	// Remove deletes a file or an empty folder.
	Remove(ctx context.Context, key string) error
	// Check finds out whether the store takes writes, and clears what killed writers left in it.
	Check(ctx context.Context) error
	// WithAccess returns the same store, whose new files and folders admit only these readers.
	// A bucket's own policy decides who reads it, so a bucket returns itself.
	WithAccess(access Access) Store
	Location() Location
}

// A Mode says what Commit does if the key is taken.
type Mode bool

// The modes.
const (
	Replace   Mode = false
	Exclusive Mode = true // fail with fs.ErrExist
)

// A Writer is a file on its way to a store. It must end in Commit or Abort.
type Writer interface {
	io.Writer
	// Commit makes the file durable and visible, all at once. It fails if any Write did.
	Commit(ctx context.Context) error
	// Abort discards the file. After Commit it does nothing.
	Abort()
}

// Info describes a file or a folder.
type Info struct {
	Name    string // the last element of its key
	Dir     bool
	Size    int64
	ModTime time.Time
	// ETag changes with a file's content. For a local file it also changes with its name, owner or
	// mode. It is empty for a folder, and in the listings of some services.
	ETag string
	// ChangeTime is when a local file's ETag last changed. It is zero where that is not known.
	ChangeTime time.Time
	// Err is set in a listing if this entry cannot be read. Its Name may then not be a valid key.
	// The listing continues past it.
	Err error

	// object is the version that a bucket described.
	object object
}

// Same reports whether two descriptions of a file are of the same content.
func (i Info) Same(other Info) bool {
	if i.ETag != "" && other.ETag != "" {
		return i.Size == other.Size && i.ETag == other.ETag
	}
	return i.Size == other.Size && i.ModTime.Equal(other.ModTime)
}

// An Opener opens stores, with one client for each bucket. The zero value is ready to use.
type Opener struct {
	mu      sync.Mutex
	buckets map[Location]*client
}

// Open returns the store at a location, which need not exist yet. A local store refuses any key
// that leads out of its folder, also through a symbolic link.
func (o *Opener) Open(ctx context.Context, at Location) (Store, error) {
	if at.IsLocal() {
		return &local{at: at, access: OpenAccess, writers: new(atomic.Int32)}, nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	top := Location{Scheme: at.Scheme, Bucket: at.Bucket, Query: at.Query}
	if o.buckets[top] == nil {
		c, err := connect(ctx, top)
		if err != nil {
			return nil, &Error{Op: "open", At: at, Err: err}
		}
		if o.buckets == nil {
			o.buckets = map[Location]*client{}
		}
		o.buckets[top] = c
	}
	return newBucket(at, o.buckets[top]), nil
}

// Close frees the clients.
func (o *Opener) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, c := range o.buckets {
		_ = c.uploader.Close() // every write has been committed or aborted
	}
	o.buckets = nil
}

// ReadFile returns a small file.
func ReadFile(ctx context.Context, s Store, key string) ([]byte, error) {
	r, err := s.Open(ctx, key)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// WriteFile stores a small file.
func WriteFile(ctx context.Context, s Store, key string, mode Mode, data []byte) error {
	w, err := s.Create(ctx, key, mode)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Commit(ctx)
}

func visitAll(infos []Info, visit func(Info) error) error {
	for _, info := range infos {
		if err := visit(info); err != nil {
			return err
		}
	}
	return nil
}
