package store

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// TempFolder holds the unfinished files of a local store. Keeping them in one
// place lets a new worker clear up after a killed one without walking the tree.
const TempFolder = ".aftertrace-tmp"

// A localWriter writes a temporary file. It holds a lock on the file, which tells sweep that its
// writer is alive.
type localWriter struct {
	store     *local
	root      *os.Root
	file      *os.File // nil once ended
	buffer    *bufio.Writer
	temp, key string
	mode      Mode
	unsynced  int // bytes written since the last of syncs began
	syncs     errgroup.Group
	err       error
}

func (l *local) Create(_ context.Context, key string, mode Mode) (Writer, error) {
	w, err := l.create(TempFolder, key, mode)
	if err != nil {
		return nil, l.fail("write", key, err)
	}
	return w, nil
}

func (l *local) create(folder, key string, mode Mode) (*localWriter, error) {
	if err := l.makeTop(); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(l.at.Path)
	if err != nil {
		return nil, err
	}
	l.writers.Add(1)
	// Another process may remove the empty folder, or sweep the file before it is locked.
	for range 100 {
		w := &localWriter{
			store: l, root: root, temp: path.Join(folder, rand.Text()), key: key, mode: mode,
		}
		w.syncs.SetLimit(2)
		w.file, err = createLocked(root, w.temp, l.access.files)
		if err == nil {
			w.buffer = bufio.NewWriter(w.file)
			return w, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	l.writers.Add(-1)
	_ = root.Close()
	return nil, err
}

// makeTop creates the store's own folder, if that is missing.
func (l *local) makeTop() error {
	if _, err := os.Stat(l.at.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent, name := l.at.Split()
	if err := os.MkdirAll(parent.Path, folderMode); err != nil {
		return err
	}
	root, err := os.OpenRoot(parent.Path)
	if err != nil {
		return err
	}
	return cmp.Or(makeFolder(root, name, l.access.folder(".")), root.Close())
}

// makeFolder creates a folder for these readers. One that exists is left as it is.
func makeFolder(root *os.Root, dir string, allowed readers) error {
	err := root.Mkdir(dir, allowed.initialMode(folderMode))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	f, err := root.Open(dir)
	if err != nil {
		return err
	}
	allowed.admit(f, folderMode)
	return f.Close()
}

// createLocked makes a file and its folder, and locks the file.
func createLocked(root *os.Root, name string, allowed readers) (*os.File, error) {
	// All writers share this folder, and its random names tell nothing.
	err := root.Mkdir(path.Dir(name), folderMode)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	f, err := root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, allowed.initialMode(fileMode))
	if err != nil {
		return nil, err
	}
	allowed.admit(f, fileMode)
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_EX) // without locks, sweep goes by age
	if _, err := root.Lstat(name); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// largeBuffer is the size of the writes to a file that has outgrown it. They cost the kernel half
// as much as the same bytes in pieces of 64 KiB.
const largeBuffer = 1 << 20

// writingBack is a file whose bytes start on their way to the disk as soon as they are written. That
// shortens its syncs, each of which can keep a core idle until Go's scheduler notices it.
type writingBack struct{ file *os.File }

func (w writingBack) Write(p []byte) (int, error) {
	defer startWriteback(w.file)
	return w.file.Write(p)
}

func (w *localWriter) Write(p []byte) (n int, err error) {
	if w.unsynced+len(p) > largeBuffer && w.buffer.Size() < largeBuffer && w.err == nil {
		w.err = w.buffer.Flush()
		w.buffer = bufio.NewWriterSize(writingBack{w.file}, largeBuffer)
	}
	if w.err == nil {
		n, w.err = w.buffer.Write(p)
	}
	// Syncing every few megabytes lets the disk work while the file is written, so that the commit
	// has little to wait for. Merely starting the writeback is not enough, because the next sync of
	// any file would then wait for the disk's own cache.
	w.unsynced += n
	if w.unsynced >= 8<<20 && w.err == nil {
		w.syncs.Go(w.file.Sync)
		w.unsynced = 0
	}
	return n, w.store.fail("write", w.key, w.err)
}

func (w *localWriter) Commit(ctx context.Context) error {
	defer w.Abort()
	err := cmp.Or(w.err, context.Cause(ctx))
	if err == nil {
		err = w.commit()
	}
	if errors.Is(err, syscall.EXDEV) {
		err = w.commitAcrossMounts()
	}
	return w.store.fail("write", w.key, err)
}

func (w *localWriter) commit() error {
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	dir := path.Dir(w.key)
	w.syncs.Go(w.file.Sync)
	// A failed write is reported to only one sync, so all must have succeeded.
	if err := w.syncs.Wait(); err != nil {
		return err
	}
	if err := mkdirSynced(w.root, dir, w.store.access); err != nil {
		return err
	}
	if err := w.place(); err != nil {
		return err
	}
	return syncDir(w.root, dir)
}

func (w *localWriter) place() error {
	if w.mode == Exclusive {
		err := w.root.Link(w.temp, w.key)
		if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EPERM) {
			return err
		}
		// The file system has no hard links, so all we can do is look before renaming.
		if _, err := w.root.Lstat(w.key); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, fs.ErrExist)
		}
	}
	return w.root.Rename(w.temp, w.key)
}

// commitAcrossMounts commits a key whose folder is on another file system than the top of the
// store, by copying the file there first.
func (w *localWriter) commitAcrossMounts() error {
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	near, err := w.store.create(path.Join(path.Dir(w.key), TempFolder), w.key, w.mode)
	if err != nil {
		return err
	}
	defer near.Abort()
	if _, err := io.Copy(near.file, io.NewSectionReader(w.file, 0, 1<<62)); err != nil {
		return err
	}
	return near.commit()
}

func (w *localWriter) Abort() {
	if w.file == nil {
		return
	}
	// If these steps fail, sweep removes the file later.
	_ = w.root.Remove(w.temp)
	_ = w.file.Close()
	folder := path.Dir(w.temp)
	stillWriting := w.store.writers.Add(-1)
	if stillWriting == 0 || folder != TempFolder {
		_ = w.root.Remove(folder)
	}
	_ = w.root.Close()
	w.file, w.err = nil, cmp.Or(w.err, fs.ErrClosed)
}

// mkdirSynced is MkdirAll for folders that must outlast a power cut.
func mkdirSynced(root *os.Root, dir string, access Access) error {
	if _, err := root.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == "." {
		return err
	}
	if err := mkdirSynced(root, path.Dir(dir), access); err != nil {
		return err
	}
	if err := makeFolder(root, dir, access.folder(dir)); err != nil {
		return err
	}
	return syncDir(root, path.Dir(dir))
}

func syncDir(root *os.Root, dir string) error {
	f, err := root.Open(dir)
	if err != nil {
		return err
	}
	err = f.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // network file systems commit a rename as they make it
	}
	return cmp.Or(err, f.Close())
}

// sweep removes the temporary files whose writers are gone.
func sweep(root *os.Root, folder string) error {
	entries, err := fs.ReadDir(root.FS(), folder)
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		f, err := root.OpenFile(name, os.O_RDWR, 0)
		if err != nil {
			continue // finished meanwhile, or another user's
		}
		if isAbandoned(f) {
			_ = root.Remove(name)
		}
		_ = f.Close()
	}
	return err
}

// isAbandoned reports whether no writer holds the lock of a temporary file. Where there are no
// locks it goes by age.
func isAbandoned(f *os.File) bool {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		return true
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false
	}
	fi, err := f.Stat()
	return err == nil && time.Since(fi.ModTime()) > 24*time.Hour
}
