package spread

import (
	"slices"
	"sync"
)

// Capacity is what draws from a Queue.
type Capacity struct {
	Clusters int
	Procs    int // processes on each cluster
	Bytes    int // the most Unit.Bytes in a batch
	// StartMillis is the cost of starting a batch. It is zero if the units' times are only guesses.
	StartMillis int64
}

// Queue hands out batches, longest units first. Starting a suite has a cost, so
// the first batches are large; they shrink to single units, so that all
// clusters end together even when the expected times are wrong.
type Queue struct {
	mu      sync.Mutex
	changed *sync.Cond

	capacity Capacity
	lists    [][]Unit // for each tester, its parallel units and then its serial ones
	waiting  int64    // the cost of all lists
	out      int      // batches that were drawn and are not done
	stopped  bool
}

// NewQueue returns a queue of units.
func NewQueue(units []Unit, capacity Capacity) *Queue {
	q := &Queue{capacity: capacity}
	q.changed = sync.NewCond(&q.mu)
	q.add(units)
	return q
}

func (q *Queue) add(units []Unit) {
	changed := map[int]bool{}
	for _, unit := range units {
		at := 2 * unit.Tester
		if unit.Serial && q.capacity.Procs > 1 {
			at++
		}
		q.lists = append(q.lists, make([][]Unit, max(0, at+1-len(q.lists)))...)
		q.lists[at], changed[at] = append(q.lists[at], unit), true
		q.waiting += q.cost(unit)
	}
	for at := range changed {
		q.lists[at] = longestFirst(q.lists[at])
	}
}

// cost is in process-milliseconds: a serial unit idles the other processes.
func (q *Queue) cost(unit Unit) int64 {
	if unit.Serial {
		return max(1, unit.Millis) * int64(q.capacity.Procs)
	}
	return max(1, unit.Millis)
}

// Draw returns the next batch, for which the caller must call Done. While the
// queue is empty and others work, it waits: they may give units back. It
// returns nil when nothing is left. A batch is of one tester. With several Procs, all of a batch is serial or none.
func (q *Queue) Draw() []Unit {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.waiting == 0 && q.out > 0 && !q.stopped {
		q.changed.Wait()
	}
	if q.waiting == 0 || q.stopped {
		return nil
	}
	list, width := q.next(), q.capacity.Procs
	if (*list)[0].Serial {
		width = 1
	}
	if idle := q.capacity.Clusters - q.out; idle > 1 {
		width = min(width, (len(*list)+idle-1)/idle) // leave some to the others
	}
	n, bytes, cost, share := 0, 0, int64(0), q.share()
	for _, unit := range *list {
		// A row of units that the processes take at once is begun only if its first fits.
		if n > 0 && (bytes+unit.Bytes > q.capacity.Bytes || n%width == 0 && cost+q.cost(unit) > share) {
			break
		}
		n, bytes, cost = n+1, bytes+unit.Bytes, cost+q.cost(unit)
	}
	batch := (*list)[:n:n]
	*list, q.waiting, q.out = (*list)[n:], q.waiting-cost, q.out+1
	return batch
}

// next returns the list to draw from: for one cluster the first, and for several the one with the longest unit.
func (q *Queue) next() (next *[]Unit) {
	for i, list := range q.lists {
		if len(list) > 0 && (next == nil || q.capacity.Clusters > 1 && list[0].Millis > (*next)[0].Millis) {
			next = &q.lists[i]
		}
	}
	return next
}

// share is the cost that the next batch may have: less than a cluster's part of
// what waits, since the times may be wrong, but enough to be worth its start.
func (q *Queue) share() int64 {
	c := q.capacity
	switch part := q.waiting / int64(max(1, c.Clusters)); {
	case c.Clusters <= 1:
		return part
	case c.StartMillis == 0:
		return part / 2
	default:
		return max(part*4/5, 2*c.StartMillis*int64(c.Procs))
	}
}

// Done ends a batch, and gives back the units that must run elsewhere.
func (q *Queue) Done(unfinished []Unit) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(unfinished) > 0 {
		q.add(unfinished)
	}
	q.out--
	q.changed.Broadcast()
}

// Retire says that one cluster will draw no more, and returns how many are left.
func (q *Queue) Retire() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.capacity.Clusters--
	return q.capacity.Clusters
}

// Stop makes Draw return nil from now on.
func (q *Queue) Stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	q.changed.Broadcast()
}

// Left returns the units that are still in the queue.
func (q *Queue) Left() []Unit {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Concat(q.lists...)
}
