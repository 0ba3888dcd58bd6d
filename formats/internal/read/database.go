package read

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/aftertrace/aftertrace/formats/internal/read/assemble"
	"github.com/aftertrace/aftertrace/formats/internal/read/sqlite"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// Tables says how to recognise and read a format that is a SQLite database.
type Tables struct {
	// Mark is a piece of text from the format's schema. It identifies the format when the database
	// is not opened, or cannot be.
	Mark string
	Is   func(*sqlite.DB) bool
	Read func(*sqlite.DB, *assemble.Builder) error
	// Ignores reports whether a table of timed rows holds no work, and so may be left unread.
	Ignores func(table string) bool
}

// read reads a database, and accounts for the rows that were not read.
func (tables *Tables) read(db *sqlite.DB, b *assemble.Builder) error {
	err := tables.Read(db, b)
	if exceeded := trace.OutOfMemory(cmp.Or(b.Err(), err)); exceeded != nil {
		exceeded.Extrapolate(b.Trace.Budget, int64(b.Trace.Len()), db.TimedRows(tables.Ignores))
	}
	if err != nil {
		return err
	}
	return db.NoteUnread(b, tables.Ignores)
}

func readDatabase(in *Input, t *trace.Trace) error {
	b, known := assemble.New(t), false
	err := sqlite.Read(in.ctx, in.File, in.Limits, func(db *sqlite.DB) error {
		for _, format := range databases {
			if format.Tables.Is(db) {
				t.Format, known = format.Name, true
				return format.Tables.read(db, b)
			}
		}
		return trace.ErrNotTrace
	})
	if !known && errors.Is(err, trace.ErrCut) {
		if format := databaseByMark(bytes.NewReader(in.Head)); format != nil {
			t.Format = format.Name
		}
	}
	return b.Finish(err)
}

// databaseByMark guesses the format of a database from the schema near its start, without opening
// it. The schema's pages lie among those of the first rows.
func databaseByMark(content io.Reader) *Format {
	const pieceSize, pieces = 256 << 10, 64 // a piece is whole pages, of whatever size
	piece := make([]byte, pieceSize)
	for range pieces {
		n, err := io.ReadFull(content, piece)
		for _, format := range databases {
			if bytes.Contains(piece[:n], []byte(format.Tables.Mark)) {
				return format
			}
		}
		if err != nil {
			break
		}
	}
	return nil
}

// checkDatabase compares the size of a database with the size in its header. It never reports the
// database as finished, since only its journals could show that.
func checkDatabase(in *Input) (finished bool, err error) {
	if in.File != nil {
		return false, sqlite.CheckSize(in.Head, in.File.Size())
	}
	size, err := io.Copy(io.Discard, in)
	if err != nil {
		return false, err
	}
	return false, sqlite.CheckSize(in.Head, size)
}
