package store

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An object's name may have folders that a clean path cannot have, as in "a//b" or "./a". In a
// path, these names stand in for them.
var (
	standInOf = map[string]string{"": "_empty_", ".": "_dot_", "..": "_dotdot_"}
	folderOf  = map[string]string{"_empty_": "", "_dot_": ".", "_dotdot_": ".."}
)

// A naming maps paths to the names of objects on one service. It reports whether gocloud escapes a
// character there. The objects that we write have the escaped name, and those of other programs
// have the plain one.
type naming func(c byte) bool

func gcsNaming(c byte) bool   { return c == '\n' || c == '\r' }
func s3Naming(c byte) bool    { return c < ' ' }
func azureNaming(c byte) bool { return c < ' ' || strings.IndexByte("\"#%?\\\x7f", c) >= 0 }

var (
	escapeSequence = regexp.MustCompile(`__0x([0-9a-fA-F]+)__`)
	leadingEscape  = regexp.MustCompile(`^` + escapeSequence.String())
)

// escaped returns the name under which gocloud writes a path.
func (isSpecial naming) escaped(path string) string {
	name, end := "", len(path) // name is the result for path[end:]
	// The loop runs backwards, because an underscore is escaped if the text after it would make it
	// read as an escape sequence.
	for i := len(path) - 1; i >= 0; i-- {
		c := path[i]
		endsDots := c == '/' && strings.HasSuffix(path[:i], "..")
		readsAsEscape := strings.HasPrefix(path[i:], "__0x") &&
			(leadingEscape.MatchString(path[i:]) || leadingEscape.MatchString(path[i:end]+name))
		if isSpecial(c) || endsDots || readsAsEscape {
			name, end = fmt.Sprintf("__%#x__", c)+path[i+1:end]+name, i
		}
	}
	return path[:end] + name
}

func unescaped(name string) string {
	return escapeSequence.ReplaceAllStringFunc(name, func(sequence string) string {
		code, err := strconv.ParseInt(strings.Trim(sequence, "_"), 0, 32)
		if err != nil {
			return sequence
		}
		return string(rune(code))
	})
}

// spellings returns the names that the object at a path may have, in the order in which they are
// tried. Most paths have one. A path that ends in a slash gives prefixes.
func (isSpecial naming) spellings(path string) []string {
	return slices.Compact([]string{isSpecial.escaped(path), path, renameFolders(path, folderOf)})
}

// isPlain reports whether a name is a clean path with no other spelling, as nearly all are. It may
// say no for such a name, and is much quicker than working out the spellings.
func (isSpecial naming) isPlain(name string) bool {
	for i := range len(name) {
		if isSpecial(name[i]) {
			return false
		}
	}
	for _, mark := range []string{"__0x", "../", "_empty_", "_dot"} {
		if strings.Contains(name, mark) {
			return false
		}
	}
	return isPath(name)
}

// pathOf returns the path that has name among its spellings, if there is one.
func (isSpecial naming) pathOf(name string) (string, bool) {
	for _, path := range []string{unescaped(name), renameFolders(name, standInOf)} {
		if isPath(path) && slices.Contains(isSpecial.spellings(path), name) {
			return path, true
		}
	}
	return "", false
}

// isPath reports whether a file's path, or a folder's with its slash, is clean.
func isPath(path string) bool {
	path = strings.TrimSuffix(path, "/")
	return fs.ValidPath(path) && path != "."
}

// renameFolders replaces each element of a path that is in newNames, except the last element.
func renameFolders(path string, newNames map[string]string) string {
	elements := strings.Split(path, "/")
	for i, element := range elements[:len(elements)-1] {
		if name, ok := newNames[element]; ok {
			elements[i] = name
		}
	}
	return strings.Join(elements, "/")
}

// ObjectLocation returns the location of an object by its name in the bucket, as a notification
// gives it.
func ObjectLocation(scheme, bucket, name string) Location {
	return Location{Scheme: scheme, Bucket: bucket, Path: renameFolders(name, standInOf)}
}
