//go:build !linux

package arena

func prefault([]byte) {}
