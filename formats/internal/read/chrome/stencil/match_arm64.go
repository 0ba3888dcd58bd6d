//go:build !purego

package stencil

import "golang.org/x/sys/cpu"

var supported = cpu.ARM64.HasCRC32

var vectorSize = 32 // as two registers
