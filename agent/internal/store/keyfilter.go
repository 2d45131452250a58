package store

import (
	"hash/maphash"
	"sync/atomic"
)

// A keyFilter knows for sure which keys the table of sizes lacks. Most shell calls
// have no past, and their hooks then need not wait for a query.
type keyFilter [8192]atomic.Uint64

var filterSeed = maphash.MakeSeed()

func (f *keyFilter) place(key string) (word *atomic.Uint64, bit uint64) {
	hash := maphash.String(filterSeed, key)
	return &f[hash/64%uint64(len(f))], 1 << (hash % 64)
}

func (f *keyFilter) add(key string) {
	word, bit := f.place(key)
	word.Or(bit)
}

func (f *keyFilter) mayHave(key string) bool {
	word, bit := f.place(key)
	return word.Load()&bit != 0
}

func (s *Store) loadPastKeys() error {
	rows, err := s.reader.Query("SELECT command FROM sizes")
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var key string
		if err := rows.Scan(&key); err != nil {
			return err
		}
		s.pastKeys.add(key)
	}
	return rows.Err()
}
