package spread

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func someUnits(n int) (units []Unit, total int64) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		units = append(units, Unit{
			ID: fmt.Sprint(random.Uint64()), Tests: []int{i}, Millis: 1 + int64(1000*random.ExpFloat64()), Serial: i%10 == 0, Bytes: 10,
		})
		total += units[i].Millis
	}
	return units, total
}

func TestShardsAreBalancedWhateverTheOrder(t *testing.T) {
	units, total := someUnits(400)
	shards := Shards(units, 7, ByTime)
	for i, shard := range shards {
		var load int64
		for _, unit := range shard {
			load += unit.Millis
		}
		if ratio := float64(load) * 7 / float64(total); ratio < 0.99 || ratio > 1.01 {
			t.Errorf("shard %d has %.3f times its share", i, ratio)
		}
	}
	if slices.Reverse(units); !reflect.DeepEqual(Shards(units, 7, ByTime), shards) {
		t.Error("the order of the units changed the shards")
	}
}

func TestClustersEndTogetherWithOrWithoutTimings(t *testing.T) {
	for _, known := range []bool{true, false} {
		truth, total := someUnits(400)
		units, capacity, most := slices.Clone(truth), Capacity{Clusters: 4, Procs: 1, Bytes: 1 << 20, StartMillis: 100}, 40
		for i := range units {
			if !known {
				units[i].Millis, capacity.StartMillis, most = 1000, 0, 60
			}
		}
		queue, busyUntil, batches := NewQueue(units, capacity), make([]int64, 4), 0
		for batch := queue.Draw(); batch != nil; batch = queue.Draw() {
			free := slices.Index(busyUntil, slices.Min(busyUntil))
			for _, unit := range batch {
				busyUntil[free] += truth[unit.Tests[0]].Millis
			}
			batches++
			queue.Done(nil)
		}
		if ratio := float64(slices.Max(busyUntil)) * 4 / float64(total); ratio < 1 || ratio > 1.05 || batches > most {
			t.Errorf("timings known: %t; %.3f times the ideal, in %d batches", known, ratio, batches)
		}
	}
}

func TestBatchesFitAndDoNotMixSerialUnitsIn(t *testing.T) {
	units, _ := someUnits(100)
	queue, drawn := NewQueue(units, Capacity{Clusters: 2, Procs: 4, Bytes: 95}), 0
	for batch := queue.Draw(); batch != nil; batch = queue.Draw() {
		if len(batch) > 9 || slices.ContainsFunc(batch, func(u Unit) bool { return u.Serial != batch[0].Serial }) {
			t.Errorf("a batch is %+v", batch)
		}
		drawn += len(batch)
		queue.Done(nil)
	}
	if drawn != len(units) {
		t.Errorf("%d of %d units were drawn", drawn, len(units))
	}
}

func TestFewUnitsAreSharedOutThoughOneClusterHasRoomForAll(t *testing.T) {
	queue := NewQueue(make([]Unit, 6), Capacity{Clusters: 3, Procs: 8, Bytes: 1})
	for range 3 {
		if batch := queue.Draw(); len(batch) != 2 {
			t.Fatalf("a cluster drew %d of the 6 units", len(batch))
		}
	}
}

func TestAnIdleClusterWaitsForWorkThatComesBack(t *testing.T) {
	units, _ := someUnits(1)
	queue := NewQueue(units, Capacity{Clusters: 2, Procs: 1})
	first, second := queue.Draw(), make(chan []Unit)
	go func() { second <- queue.Draw() }()
	queue.Retire()
	queue.Done(first)
	if got := <-second; !reflect.DeepEqual(got, units) {
		t.Errorf("the second cluster drew %v", got)
	}
}
