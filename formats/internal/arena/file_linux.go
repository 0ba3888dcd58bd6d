package arena

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const canMap = true

func tempIsInMemory() bool {
	var disk unix.Statfs_t
	if unix.Statfs(os.TempDir(), &disk) != nil {
		return false // Creating the file will tell what is wrong.
	}
	return uint32(disk.Type) == unix.TMPFS_MAGIC || uint32(disk.Type) == unix.RAMFS_MAGIC
}

// mapRegion extends the file by size bytes at offset, and maps them.
func mapRegion(file *os.File, offset int64, size int) ([]byte, error) {
	if err := extend(file, offset, int64(size)); err != nil {
		return nil, err
	}
	const access = unix.PROT_READ | unix.PROT_WRITE
	region, err := unix.Mmap(int(file.Fd()), offset, size, access, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return region, nil
}

func extend(file *os.File, offset, size int64) error {
	for {
		err := unix.Fallocate(int(file.Fd()), 0, offset, size)
		if errors.Is(err, errors.ErrUnsupported) {
			// NFS 3 cannot set room aside. If the disk then fills up, a write to the mapped pages
			// is a fault, which package panics turns into an error.
			return file.Truncate(offset + size)
		}
		if !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fallocate", err)
		}
	}
}

// These two fail only for an address that is not mapped.

func releaseRegion(region []byte) { _ = unix.Madvise(region, unix.MADV_DONTNEED) }

func unmapRegion(region []byte) { _ = unix.Munmap(region) }
