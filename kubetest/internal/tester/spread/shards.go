// Package spread divides work among shards, ahead of time, and among clusters, as they ask for it.
package spread

import (
	"cmp"
	"container/heap"
	"slices"
)

// Unit is tests that must run in one batch.
type Unit struct {
	// ID breaks ties. It is a hash, which keeps neighbours of like length apart.
	ID    string
	Tests []int
	// Tester tells apart the units that cannot share a batch.
	Tester int
	// Millis is how long the unit is expected to take. It is an integer so that every machine adds alike.
	Millis int64
	// Serial units overlap with nothing on their cluster.
	Serial bool
	// Bytes is the length that the unit adds to a command line.
	Bytes int
}

func longestFirst(units []Unit) []Unit {
	return slices.SortedFunc(slices.Values(units), func(a, b Unit) int {
		return cmp.Or(cmp.Compare(b.Millis, a.Millis), cmp.Compare(a.ID, b.ID))
	})
}

// Shards gives each unit, longest first, to the shard with the least work. The
// order of units does not matter. Only the shards that get work are returned.
func Shards(units []Unit, count int, work func(Unit) int64) [][]Unit {
	shards := make([][]Unit, min(count, len(units)))
	lightest := make(loads, len(shards))
	for i := range lightest {
		lightest[i].shard = i
	}
	for _, unit := range longestFirst(units) {
		shards[lightest[0].shard] = append(shards[lightest[0].shard], unit)
		lightest[0].work += max(1, work(unit))
		heap.Fix(lightest, 0)
	}
	return shards
}

// ByTime measures work in expected time.
func ByTime(unit Unit) int64 { return unit.Millis }

// ByCount measures work in tests, for when the times are only guesses.
func ByCount(unit Unit) int64 { return int64(len(unit.Tests)) }

type load struct {
	shard int
	work  int64
}

// loads is a heap of fixed size.
type loads []load

func (l loads) Len() int      { return len(l) }
func (l loads) Swap(i, j int) { l[i], l[j] = l[j], l[i] }
func (l loads) Push(any)      { panic("the number of shards is fixed") }
func (l loads) Pop() any      { panic("the number of shards is fixed") }
func (l loads) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(l[i].work, l[j].work), l[i].shard-l[j].shard) < 0
}
