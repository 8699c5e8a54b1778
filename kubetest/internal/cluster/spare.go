package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	// SpareRole is the process that brings a spare up. Its arguments are the ledger and the spare's name.
	SpareRole = "spare"
	// SpareTTL is how long a spare waits for a run.
	SpareTTL = 30 * time.Minute

	// spareStart is the most that the process of SpareRole needs to take hold of its record.
	spareStart = 10 * time.Second
	// spareMargin is the time in which a spare comes up and waits, on top of the life that a run needs of it.
	spareMargin = 2 * time.Hour
	sparePoll   = 20 * time.Millisecond
	spareProbe  = 3 * time.Second
)

// NewName returns a name for a cluster that the user did not name.
func NewName() string { return "kt-" + ledger.NewID()[1:9] }

var newName = regexp.MustCompile(`^kt-[a-z2-7]{8}(-[0-9]+)?$`)

// IsNewName reports whether a name comes from NewName, so that nobody minds if a spare's replaces it.
func IsNewName(name string) bool { return newName.MatchString(name) }

// SpareOrder is a spare of the cluster's settings, as it is asked for.
type SpareOrder struct {
	of     *Handle
	record ledger.Record
}

// OrderSpare describes a spare like the cluster, with the implied add-ons too.
func (c *Handle) OrderSpare(ctx context.Context, t runner.Task, implied []deployers.Addon) (*SpareOrder, error) {
	want, err := c.spec(ctx, t, c.Build, c.BinaryNames())
	if err != nil {
		return nil, err
	}
	record := ledger.Record{
		Ref: c.newRef("", "", time.Time{}), Plugin: c.Deployer.Plugin, Phase: ledger.Reserved, Spec: want, Spare: &ledger.Spare{},
	}
	if record.Release, err = c.Build.Resolve(ctx, t); err != nil {
		return nil, err
	}
	for _, addon := range slices.Concat(c.Addons, implied) {
		record.Spare.Addons = append(record.Spare.Addons, addon.Name)
	}
	record.Spare.Addons = slices.Compact(slices.Sorted(slices.Values(record.Spare.Addons)))
	record.Ref.Expires = time.Time{}
	record.Spare.Key, err = c.spareKey(record)
	return &SpareOrder{c, record}, err
}

// spareKey identifies a record's settings, and the state of the files that they name.
func (c *Handle) spareKey(record ledger.Record) (string, error) {
	files := append(slices.Sorted(maps.Values(record.Spec.Binaries)), record.Plugin)
	for _, option := range c.Deployer.Options {
		if option.Path {
			files = append(files, record.Ref.Options[option.Key])
		}
	}
	sum := sha256.New()
	fmt.Fprintln(sum, c.manager.Environment.Version) // not our file's time, which a build with nothing to do renews
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && !info.IsDir() {
			fmt.Fprintln(sum, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	err := json.NewEncoder(sum).Encode(record)
	return fmt.Sprintf("%x", sum.Sum(nil)[:12]), err
}

// spares returns the records that answer the order and may still be taken.
func (o *SpareOrder) spares() []ledger.Record {
	records, _ := o.of.manager.Environment.Ledger.List() // one that cannot be read is no spare
	return slices.DeleteFunc(records, func(r ledger.Record) bool {
		return r.Spare == nil || r.Spare.Key != o.record.Spare.Key || r.Expired(time.Now()) || r.Phase == ledger.Removing
	})
}

// Take puts a spare in the cluster's place, if one fits. It waits for one that is coming up, which is ahead of a new one.
func (o *SpareOrder) Take(ctx context.Context, t runner.Task) (taken bool, err error) {
	environment, announced := o.of.manager.Environment, false
	err = wait.PollUntilContextCancel(ctx, sparePoll, true, func(ctx context.Context) (bool, error) {
		coming := false
		for _, record := range o.spares() {
			switch {
			case record.Holder != nil && !environment.Ledger.Alive(ctx, record.Holder.Run): // a sweep sees to it
			case record.Holder != nil || record.Phase != ledger.Up || environment.Ledger.InUse(record.Ref.Name):
				coming = true
			default:
				if taken = o.take(ctx, t, record.Ref.Name); taken {
					return true, nil
				}
			}
		}
		if coming && !announced {
			announced = true
			t.Log.Info("waiting for a spare that is coming up")
		}
		return !coming, nil
	})
	if why, readErr := os.ReadFile(environment.spareFailurePath()); readErr == nil && os.Remove(environment.spareFailurePath()) == nil {
		t.Log.Warn(string(why))
	}
	return taken, err
}

func (o *SpareOrder) take(ctx context.Context, t runner.Task, name string) bool {
	c := o.of
	spare := c.manager.Handle(name, c.Request, c.Policy, c.Build)
	if spare.Open(ctx, true) != nil {
		return false
	}
	if spare.entry.Spare == nil || spare.entry.Holder != nil || spare.entry.Expired(time.Now()) {
		spare.Close() // another run was quicker
		return false
	}
	expires := after(time.Now(), c.Policy.Life)
	err := spare.fit(ctx, t, expires)
	if err == nil {
		err = spare.dismissKeeper(ctx)
	}
	if err == nil {
		record := &spare.entry.Record
		record.Spare, record.Expires = nil, time.Time{}
		record.Project, record.SetUp, record.Variant = c.manager.Environment.Project, c.SetUp, c.Variant
		record.Provenance, record.Layered = c.Provenance, true
		err = spare.Hold()
	}
	if err != nil {
		if ctx.Err() == nil {
			t.Log.Warn(fmt.Sprintf("the spare %s is of no use, and is replaced: %v", name, err))
			spare.entry.Holder, spare.entry.Expires = nil, time.Now() // its keeper removes it, or else a sweep
			spare.entry.Spare = o.record.Spare
			_ = spare.entry.Save()
		}
		spare.Close()
		return false
	}
	c.name, c.entry = name, spare.entry
	c.KeepLease()
	t.Log.Info("took the spare " + name)
	return true
}

// fit makes sure that a spare lives, and will for as long as it is needed.
func (c *Handle) fit(ctx context.Context, t runner.Task, until time.Time) error {
	_, movable := As[deployers.Expirer](c, t.Host)
	if limit := c.entry.Ref.Expires; !movable && !limit.IsZero() && (until.IsZero() || limit.Before(until)) {
		return errors.New("it would expire too soon")
	}
	ctx, cancel := context.WithTimeout(ctx, spareProbe)
	defer cancel()
	ctx, stop := c.Watch(ctx, t)
	defer stop()
	if _, err := c.Probe(ctx); err != nil || ctx.Err() != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return c.endAt(ctx, until)
}

// Check says why a spare cannot come up beside the cluster, as when both want one host port.
func (o *SpareOrder) Check(ctx context.Context, t runner.Task) error {
	preflighter, ok := As[deployers.Preflighter](o.of, t.Host)
	if !ok || o.of.Ref().Lease != nil { // then the spare has a project of its own, which is not known yet
		return nil
	}
	ref := o.record.Ref
	ref.Name, ref.ID = NewName(), ledger.NewID()
	return judge(preflighter.Preflight(ctx, ref, o.record.Spec), slog.New(slog.DiscardHandler)) // the cluster had the same warnings
}

func (e Environment) spareFailurePath() string {
	return filepath.Join(e.Ledger.Home, "spare-failure.txt")
}

// NoteSpareFailure leaves word for the next run that looks for a spare, since nobody watches one being made.
func (e Environment) NoteSpareFailure(name, why string) error {
	return atomicfile.Write(e.spareFailurePath(), fmt.Appendf(nil, "the spare %s could not be made: %s", name, why), 0o600)
}

// Place sees to it that count spares answer the order, and starts those that are missing in the background.
func (o *SpareOrder) Place(ctx context.Context, count int) error {
	manager := o.of.manager
	home := manager.Environment.Ledger
	return home.InTurn(ctx, func() error {
		for range count - len(o.spares()) {
			record, name := o.record, NewName()
			record.Created = time.Now()
			record.Ref.Name, record.Ref.ID, record.Ref.StateDir = name, ledger.NewID(), home.StateDir(name)
			if life := o.of.Policy.Life; life > 0 {
				record.Ref.Expires = record.Created.Add(life + spareMargin).UTC().Truncate(time.Second)
			}
			record.Expires = record.Created.Add(spareStart) // until its process takes hold of it
			entry, err := manager.Journal.Create(record)
			if err != nil {
				return err
			}
			entry.Close()
			command := proc.Self(SpareRole, home.Home, name)
			command.Env, command.Owner = manager.Environment.PrivateEnv(), record.Ref.ID+"/spare"
			if _, err := proc.Start(command, home.LogPath(name, SpareRole)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Like returns the request for a new cluster like a recorded one.
func (e Environment) Like(record ledger.Record) (Request, error) {
	deployer, err := e.DeployerOf(record)
	request := Request{
		Deployer: deployer, Options: record.Ref.Options, Spec: record.Spec, SetUp: record.SetUp, Provenance: record.Provenance,
	}
	var names []string
	for _, addon := range record.Addons {
		names = append(names, addon.Name)
	}
	if record.Spare != nil {
		names = record.Spare.Addons
	}
	for _, name := range names {
		addon, unknown := e.Addon(name)
		request.Addons, err = append(request.Addons, addon), errors.Join(err, unknown)
	}
	return request, err
}
