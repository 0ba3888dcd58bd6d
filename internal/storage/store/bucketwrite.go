package store

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"sync/atomic"

	"gocloud.dev/blob"
)

const (
	// partSize is within MinIO's 16 MiB, and with S3's 10,000 parts allows an object of 78 GiB.
	partSize    = 8 << 20
	partsAtOnce = 3
	// smallObject is the size up to which a file waits in memory, and then takes one request.
	smallObject = 1 << 20
)

// WriterMemory returns the most that a Writer of s holds for a file of this size.
func WriterMemory(s Store, size int64) int64 {
	if s.Location().IsLocal() {
		return 0
	}
	if size <= smallObject {
		return 2 * size
	}
	return min(size+2*partSize, (partsAtOnce+3)*partSize)
}

type bucketWriter struct {
	store  *bucket
	key    string
	mode   Mode
	ctx    context.Context
	cancel context.CancelCauseFunc
	// committing is the progress of Commit's context. The upload goes on under Create's.
	committing atomic.Pointer[progress]
	head       []byte
	upload     io.WriteCloser // nil while all is in head, and once ended
	err        error
}

func (b *bucket) Create(ctx context.Context, key string, mode Mode) (Writer, error) {
	return b.newWriter(ctx, key, mode), nil
}

func (b *bucket) newWriter(ctx context.Context, key string, mode Mode) *bucketWriter {
	w := &bucketWriter{store: b, key: key, mode: mode}
	w.ctx, w.cancel = context.WithCancelCause(WithProgress(ctx, func() {
		if p := w.committing.Load(); p != nil {
			p.moved()
		}
	}))
	return w
}

// contentTypes has no Content-Encoding to go with it: GCS would unzip such an object on reading.
var contentTypes = map[string]string{
	".gz": "application/gzip", ".zst": "application/zstd", ".json": "application/json",
	".txt": "text/plain; charset=utf-8", ".html": "text/html; charset=utf-8", ".csv": "text/csv",
}

// headLimit returns the size up to which the file waits in memory. On GCS that is a whole part,
// since only a larger file is worth the requests that parts take there.
func (w *bucketWriter) headLimit() int {
	if _, isGCS := w.store.client.service.(*gcsService); isGCS {
		return partSize
	}
	return smallObject
}

// start begins the upload with what is in head, which may be the whole file.
func (w *bucketWriter) start(isWhole bool) (err error) {
	w.upload, err = w.newUpload(isWhole)
	if err == nil {
		_, err = w.upload.Write(w.head)
	}
	w.head = nil
	return err
}

func (w *bucketWriter) newUpload(isWhole bool) (io.WriteCloser, error) {
	client, objectPath := w.store.client, w.store.path(w.key)
	options := &blob.WriterOptions{
		ContentType: cmp.Or(contentTypes[path.Ext(w.key)], "application/octet-stream"),
		BufferSize:  partSize, MaxConcurrency: partsAtOnce,
		IfNotExist: w.mode == Exclusive, BeforeWrite: client.prepareUpload,
	}
	if isWhole {
		options.BufferSize = len(w.head) + 1
	} else if gcs, isGCS := client.service.(*gcsService); isGCS {
		probing, timer := w.store.watch(w.ctx)
		defer timer.Close()
		if gcs.allowsParts(probing, client.names.escaped(w.store.path(checkKey))) {
			name := client.names.escaped(objectPath)
			return gcs.newComposedUpload(w.ctx, name, options.ContentType, w.mode), nil
		}
	}
	upload, err := client.uploader.NewWriter(w.ctx, objectPath, options)
	if err != nil {
		return nil, err
	}
	return upload, nil
}

func (w *bucketWriter) Write(p []byte) (n int, err error) {
	if w.err != nil {
		return 0, w.err
	}
	if w.upload == nil {
		if len(w.head)+len(p) <= w.headLimit() {
			w.head = append(w.head, p...)
			return len(p), nil
		}
		err = w.start(false)
	}
	if err == nil {
		n, err = w.upload.Write(p)
	}
	w.err = w.store.fail(w.ctx, "write", w.key, err)
	return n, w.err
}

func (w *bucketWriter) Commit(ctx context.Context) error {
	defer w.Abort()
	stop := context.AfterFunc(ctx, func() { w.cancel(context.Cause(ctx)) })
	defer stop()
	w.committing.Store(progressOf(ctx))
	if err := cmp.Or(w.err, w.store.fail(ctx, "write", w.key, ctx.Err())); err != nil {
		return err
	}
	if w.mode == Exclusive {
		// Some S3 look-alikes ignore or lack the condition, above all on a multipart upload.
		_, err := w.store.Stat(ctx, w.key)
		if err == nil {
			return &Error{Op: "write", At: w.store.at.Join(w.key), Err: fs.ErrExist}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return w.finish()
}

// finish sends the rest, and makes the object visible.
func (w *bucketWriter) finish() (err error) {
	if w.upload == nil {
		err = w.start(true)
	}
	if err == nil {
		err = w.upload.Close()
		w.upload = nil
	}
	if w.mode == Exclusive && isGCSReplacementDenied(err) {
		return &Error{Op: "write", At: w.store.at.Join(w.key), Err: fs.ErrExist}
	}
	return w.store.fail(w.ctx, "write", w.key, err)
}

func (w *bucketWriter) Abort() {
	w.cancel(nil) // This comes first, since Close would otherwise commit.
	if w.upload != nil {
		_ = w.upload.Close()
	}
	w.upload, w.head = nil, nil
	w.err = cmp.Or(w.err, fs.ErrClosed)
}
