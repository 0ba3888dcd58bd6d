package store

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A lease is Linux's read lease on a file. It is refused while the file is open for writing,
// and while it is held, a process that opens the file for writing waits.
// The zero value says that nothing can be known about writers.
type lease struct {
	file    *os.File // nil unless it was granted
	refused bool
}

// takeLease asks for a lease. Only the file's owner and root may, and only on a local disk,
// since NFS refuses for reasons of its own.
func takeLease(f *os.File) lease {
	var disk unix.Statfs_t
	if unix.Fstatfs(int(f.Fd()), &disk) != nil {
		return lease{}
	}
	switch uint32(disk.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
	default:
		return lease{}
	}
	if _, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		return lease{refused: errors.Is(err, unix.EAGAIN)}
	}
	return lease{file: f}
}

// hasWriter reports whether the file is known to be open for writing, or a writer waits to open it.
func (l lease) hasWriter() bool {
	if l.file == nil {
		return l.refused
	}
	state, err := unix.FcntlInt(l.file.Fd(), unix.F_GETLEASE, 0)
	return err != nil || state != unix.F_RDLCK
}

func (l lease) release() {
	if l.file != nil {
		// Closing the file does it too.
		_, _ = unix.FcntlInt(l.file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	}
}

// renameIfFree renames a file within its folder, unless the new name is taken.
func renameIfFree(root *os.Root, from, to string) error {
	dir, err := root.Open(path.Dir(from))
	if err != nil {
		return err
	}
	defer dir.Close() //nolint:errcheck // Closing a folder loses nothing.
	fd := int(dir.Fd())
	err = unix.Renameat2(fd, path.Base(from), fd, path.Base(to), unix.RENAME_NOREPLACE)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return linkAndUnlink(root, from, to) // NFS lacks the flag.
	}
	return err
}

// aclAttribute holds a file's POSIX access control list.
const aclAttribute = "system.posix_acl_access"

// aclGrantsAll returns the permission bits that a file's access control list gives to its group and
// to every user and group that it names. With such a list, the group bits of the mode are only an
// upper limit. For a file without one it returns all bits.
func aclGrantsAll(name string) fs.FileMode {
	const headerSize, entrySize, tagOfOthers = 4, 8, 0x20
	granted := fs.FileMode(0o7)
	list := make([]byte, 4096)
	size, err := unix.Getxattr(name, aclAttribute, list)
	if errors.Is(err, unix.ERANGE) {
		return 0
	}
	for at := headerSize; err == nil && at+entrySize <= size; at += entrySize {
		if binary.LittleEndian.Uint16(list[at:]) != tagOfOthers {
			granted &= fs.FileMode(binary.LittleEndian.Uint16(list[at+2:]))
		}
	}
	return granted
}

// startWriteback does not wait for the disk. If the writing fails, the next sync says so.
func startWriteback(f *os.File) {
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}

func dropACL(f *os.File) { _ = unix.Fremovexattr(int(f.Fd()), aclAttribute) }

// localVersion returns an ETag that changes when a file is replaced or written to, even if its size
// and modification time are kept. It is made of the status change time, which no program can set.
func localVersion(stat *syscall.Stat_t) (string, time.Time) {
	tag := strconv.FormatInt(stat.Ctim.Nano(), 10)
	// The inode tells apart two files of one clock tick. Only on a disk is it sure to last:
	// a mounted bucket numbers its files anew on each mount.
	if isDisk := unix.Major(stat.Dev) != 0; isDisk {
		tag += "-" + strconv.FormatUint(stat.Ino, 10)
	}
	return tag, time.Unix(stat.Ctim.Unix()).UTC()
}
