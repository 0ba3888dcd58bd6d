package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"path"
	"slices"
	"time"

	"cloud.google.com/go/storage"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/googleapi"

	"github.com/aftertrace/aftertrace/internal/stall"
)

const (
	// partSuffix ends the name of each part, so that a lifecycle rule can remove those of a killed
	// process.
	partSuffix = ".aftertrace-part"
	// maxComposed is the most objects that GCS joins in one request.
	maxComposed = 32
	// partGrace is how long the parts that are under way may take to arrive after an abort. A part
	// whose request is cut off may still appear, and then too late to be removed.
	partGrace = 2 * time.Second
)

// A composedUpload sends a file to GCS as temporary objects, several at once, and then joins them.
// The SDK's own upload uses one connection, and its parallel one works only with gRPC. The
// multipart upload of the XML API takes no condition, so it could replace another trace.
//
// Like gocloud's writer, it commits on Close unless its context has ended.
type composedUpload struct {
	ctx         context.Context
	cancel      context.CancelCauseFunc
	bucket      *storage.BucketHandle
	target      *storage.ObjectHandle
	contentType string
	prefix      string // of the names of its temporary objects

	temporary   []*temporaryObject
	current     *storage.Writer // of the last part, until that is full
	stopCurrent context.CancelFunc
	room        int // in the last part
	sending     errgroup.Group
	checksum    hash.Hash32
}

// A temporaryObject is a part, or several parts that have been joined.
type temporaryObject struct {
	name       string
	generation int64 // 0 until it is known to exist
}

func (g *gcsService) newComposedUpload(
	ctx context.Context, name, contentType string, mode Mode,
) *composedUpload {
	u := &composedUpload{
		bucket:      g.bucket.Retryer(storage.WithPolicy(storage.RetryAlways)),
		contentType: contentType, checksum: newCRC32C(),
		prefix: path.Join(path.Dir(name), TempFolder+"-"+rand.Text()),
	}
	u.ctx, u.cancel = context.WithCancelCause(ctx)
	u.target = u.bucket.Object(name)
	if mode == Exclusive {
		u.target = u.target.If(storage.Conditions{DoesNotExist: true})
	}
	u.sending.SetLimit(partsAtOnce)
	return u
}

// newCRC32C returns the checksum that GCS keeps of each object.
func newCRC32C() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

func (u *composedUpload) newTemporary() *temporaryObject {
	added := &temporaryObject{name: fmt.Sprint(u.prefix, "-", len(u.temporary), partSuffix)}
	u.temporary = append(u.temporary, added)
	return added
}

// handle names the object's generation if that is known. Deleting a generation leaves no older
// version behind in a bucket with versioning.
func (u *composedUpload) handle(o *temporaryObject) *storage.ObjectHandle {
	if o.generation == 0 {
		return u.bucket.Object(o.name)
	}
	return u.bucket.Object(o.name).Generation(o.generation)
}

func (u *composedUpload) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil && u.ctx.Err() == nil {
		if u.current == nil {
			u.startPart()
		}
		var n int
		n, err = u.current.Write(p[written:min(len(p), written+u.room)])
		written += n
		if u.room -= n; u.room == 0 {
			u.sendCurrent()
		}
	}
	_, _ = u.checksum.Write(p[:written]) // A hash never fails.
	return written, cmp.Or(context.Cause(u.ctx), err)
}

func (u *composedUpload) startPart() {
	ctx, stop := context.WithCancel(context.WithoutCancel(u.ctx))
	u.current, u.stopCurrent, u.room = u.handle(u.newTemporary()).NewWriter(ctx), stop, partSize
	u.current.ContentType = u.contentType
	// The SDK keeps all of a part that is smaller than its chunk, and sends it on Close.
	u.current.ChunkSize = partSize + googleapi.MinUploadChunkSize
}

// sendCurrent starts to send the last part, once fewer than partsAtOnce are under way.
func (u *composedUpload) sendCurrent() {
	w, stop, part := u.current, u.stopCurrent, u.temporary[len(u.temporary)-1]
	u.current = nil
	u.sending.Go(func() error {
		defer stop()
		if u.ctx.Err() != nil {
			stop()
		}
		forget := context.AfterFunc(u.ctx, func() { time.AfterFunc(partGrace, stop) })
		defer forget()
		if err := w.Close(); err != nil {
			u.cancel(err)
			return nil
		}
		part.generation = w.Attrs().Generation
		return nil
	})
}

func (u *composedUpload) Close() error {
	defer u.cancel(nil)
	defer u.removeTemporary()
	if u.current != nil {
		u.sendCurrent()
	}
	_ = u.sending.Wait() // A failure is the cause of the context.
	if err := context.Cause(u.ctx); err != nil {
		return err
	}
	parts := slices.Clone(u.temporary)
	for len(parts) > maxComposed {
		var joined []*temporaryObject
		for group := range slices.Chunk(parts, maxComposed) {
			next := u.newTemporary()
			attributes, err := u.composer(u.handle(next), group).Run(u.ctx)
			if err != nil {
				return err
			}
			next.generation = attributes.Generation
			joined = append(joined, next)
		}
		parts = joined
	}
	whole := u.composer(u.target, parts)
	whole.CRC32C, whole.SendCRC32C = u.checksum.Sum32(), true
	_, err := whole.Run(u.ctx)
	return err
}

func (u *composedUpload) composer(
	target *storage.ObjectHandle, parts []*temporaryObject,
) *storage.Composer {
	var sources []*storage.ObjectHandle
	for _, part := range parts {
		sources = append(sources, u.handle(part))
	}
	composer := target.ComposerFrom(sources...)
	composer.ContentType = u.contentType
	return composer
}

// removeTemporary also works after an abort. It gives up on a bucket that does not answer, and
// searches pass over what is then left.
func (u *composedUpload) removeTemporary() {
	const patience, atOnce = 5 * time.Second, 16
	ctx, timer := stall.Watch(context.WithoutCancel(u.ctx), patience)
	defer timer.Close()
	var removing errgroup.Group
	removing.SetLimit(atOnce)
	for _, o := range u.temporary {
		removing.Go(func() error {
			err := u.handle(o).Delete(ctx)
			timer.Progress()
			return err
		})
	}
	_ = removing.Wait()
}

// allowsParts reports whether temporary objects can be removed from the bucket, and at no charge.
// That is not so without the permission to delete, under a retention policy, or in a storage class
// with a minimum duration. It tries this out once, with an empty object of the given name.
func (g *gcsService) allowsParts(ctx context.Context, probe string) bool {
	g.probing.Lock()
	defer g.probing.Unlock()
	if g.partsAllowed != nil {
		return *g.partsAllowed
	}
	w := g.bucket.Object(probe).NewWriter(ctx)
	w.ChunkSize = 0 // It needs no buffer.
	err := w.Close()
	if err == nil {
		err = g.remove(ctx, object{name: probe})
	}
	standard := []string{"STANDARD", "MULTI_REGIONAL", "REGIONAL"}
	allowed := err == nil && slices.Contains(standard, w.Attrs().StorageClass)
	if isSure := err == nil || errors.Is(g.kindOf(err), errDenied); isSure {
		g.partsAllowed = &allowed
	}
	return allowed
}
