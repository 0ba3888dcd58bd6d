package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/aftertrace/aftertrace/internal/stall"
)

// bucket is a prefix in a bucket. gocloud ignores the path of a URL, so the prefix is ours to add.
type bucket struct {
	at     Location
	client *client
	// patience is the longest that a request may go without progress, including the SDK's retries,
	// which on GCS never end. It does not apply to uploads, which the caller watches.
	patience time.Duration
	pageSize int32
}

func newBucket(at Location, c *client) *bucket {
	// S3 and GCS give no more than 1,000 names in one answer.
	return &bucket{at: at, client: c, patience: 20 * time.Second, pageSize: 1000}
}

func (b *bucket) Location() Location { return b.at }

func (b *bucket) WithAccess(Access) Store { return b }

// path returns the path of a key from the top of the bucket.
func (b *bucket) path(key string) string { return b.at.Join(key).Path }

// watch returns a context that ends when its requests have made no progress for the bucket's
// patience.
func (b *bucket) watch(ctx context.Context) (context.Context, *stall.Timer) {
	ctx, timer := stall.Watch(ctx, b.patience)
	return WithProgress(ctx, timer.Progress), timer
}

// fail gives an SDK's error the form of this package's.
func (b *bucket) fail(ctx context.Context, op, key string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Op: op, At: b.at.Join(key), Err: b.cause(ctx, op, err)}
}

func (b *bucket) cause(ctx context.Context, op string, err error) error {
	// A stall with a different limit comes from the caller's timer.
	stalled, ok := errors.AsType[*stall.Error](context.Cause(ctx))
	if ok && stalled.Limit == b.patience {
		return withDetail(fmt.Errorf("%w within %v", errNoAnswer, b.patience), err)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	kind := b.client.kindOf(err)
	needsNoObject := op == "list" || op == "write"
	switch {
	case kind == nil:
		return errors.New(oneLine(err))
	case errors.Is(kind, ErrNoBucket), errors.Is(kind, errNoObject) && needsNoObject:
		return ErrNoBucket
	case errors.Is(kind, errNoObject):
		return errNoObject
	}
	return withDetail(kind, err)
}

// withName calls do with the name of the object at key. If the path has several spellings, it tries
// the one that we would write first.
func (b *bucket) withName(ctx context.Context, key string, do func(name string) error) error {
	names := b.client.names.spellings(b.path(key))
	missing := do(names[0])
	if missing == nil || !errors.Is(b.client.kindOf(missing), errNoObject) {
		return missing
	}
	for _, name := range names[1:] {
		exists, err := b.existsExactly(ctx, name)
		if err != nil {
			return err
		}
		if exists {
			return do(name)
		}
	}
	return missing
}

// existsExactly reports whether an object has this very name. It asks the listing first,
// because a server or a proxy may tidy a name such as "a/../b", and answer for another object.
func (b *bucket) existsExactly(ctx context.Context, name string) (bool, error) {
	listed, err := b.firstObject(ctx, name)
	if err != nil || listed.name != name {
		return false, err
	}
	reached, err := b.client.stat(ctx, name)
	if err != nil && !errors.Is(b.client.kindOf(err), errNoObject) {
		return false, err
	}
	if err != nil || !reached.info("").Same(listed.info("")) {
		return false, fmt.Errorf("the object %q is listed, but a request for it does not reach it",
			name)
	}
	return true, nil
}

func (b *bucket) Stat(ctx context.Context, key string) (Info, error) {
	if b.path(key) == "" {
		return Info{}, &Error{Op: "read", At: b.at, Err: errNoObject}
	}
	ctx, timer := b.watch(ctx)
	defer timer.Close()
	var found object
	err := b.withName(ctx, key, func(name string) (err error) {
		found, err = b.client.stat(ctx, name)
		return err
	})
	if err != nil {
		return Info{}, b.fail(ctx, "read", key, err)
	}
	info := found.info(path.Base(b.path(key)))
	if info.Dir || info.Size > 0 {
		return info, nil
	}
	// An empty object with others below it stands for their folder.
	below, err := b.firstObject(ctx, found.name+"/")
	if err != nil && !errors.Is(b.client.kindOf(err), errDenied) {
		return Info{}, b.fail(ctx, "read", key, err)
	}
	if below.name != "" {
		return Info{Name: info.Name, Dir: true}, nil
	}
	return info, nil
}

func (b *bucket) Open(ctx context.Context, key string) (io.ReadCloser, error) {
	ctx, timer := b.watch(ctx)
	r := &bucketReader{store: b, ctx: ctx, key: key, timer: timer}
	err := b.withName(ctx, key, func(name string) error {
		got, err := b.client.open(ctx, object{name: name}, span{})
		r.body = got.body
		return err
	})
	if err != nil {
		defer timer.Close()
		return nil, b.fail(ctx, "read", key, err)
	}
	timer.Pause()
	return r, nil
}

// A bucketReader wraps errors, so that a lost connection is never taken for a cut trace.
type bucketReader struct {
	body  io.ReadCloser
	store *bucket
	ctx   context.Context
	key   string
	timer *stall.Timer // paused while the caller is busy
}

func (r *bucketReader) Read(p []byte) (int, error) {
	r.timer.Progress()
	defer r.timer.Pause()
	n, err := r.body.Read(p)
	if err != io.EOF { //nolint:errorlint // an error that wraps EOF is a lost connection
		err = r.store.fail(r.ctx, "read", r.key, err)
	}
	return n, err
}

func (r *bucketReader) Close() error {
	defer r.timer.Close()
	return r.body.Close()
}

func (b *bucket) Remove(ctx context.Context, key string) error {
	ctx, timer := b.watch(ctx)
	defer timer.Close()
	err := b.withName(ctx, key, func(name string) error {
		return b.client.remove(ctx, object{name: name})
	})
	return b.fail(ctx, "remove", key, err)
}

// checkKey is the empty object that Check writes. Its name is fixed, so that only one is left
// behind where deleting is denied.
const checkKey = TempFolder + "-check"

func (b *bucket) Check(ctx context.Context) error {
	watched, timer := b.watch(ctx)
	defer timer.Close()
	// A service checks the permission before the condition, so "it exists" also shows that we may
	// write. Replacing the object would need the permission to delete on GCS.
	w := b.newWriter(watched, checkKey, Exclusive)
	defer w.Abort()
	err := w.finish()
	if failure, ok := errors.AsType[*Error](err); ok && !errors.Is(err, fs.ErrExist) {
		failure.At = b.at
		return failure
	}
	_ = b.Remove(ctx, checkKey) // no job needs to delete
	return nil
}
