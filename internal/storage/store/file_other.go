//go:build !linux

package store

import (
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"
)

// A lease tells nothing about a file's writers on this system.
type lease struct {
	file    *os.File
	refused bool
}

func takeLease(*os.File) lease { return lease{} }
func (lease) hasWriter() bool  { return false }
func (lease) release()         {}

func renameIfFree(root *os.Root, from, to string) error { return linkAndUnlink(root, from, to) }

// On this system, an access control list does not change what the bits of a mode mean.
func aclGrantsAll(string) fs.FileMode { return 0o7 }
func startWriteback(*os.File)         {}

func dropACL(*os.File) {}

// localVersion returns an ETag that changes when another file takes this one's name.
func localVersion(stat *syscall.Stat_t) (string, time.Time) {
	return strconv.FormatUint(stat.Ino, 10), time.Time{}
}
