package cloud

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
)

// ErrStockout means that a zone cannot supply a machine that another zone might.
var ErrStockout = errors.New("the zone is out of capacity")

// InSomeZone calls create for one zone after another, for as long as it wraps ErrStockout.
func InSomeZone(log *slog.Logger, what string, zones []string, create func(zone string) error) error {
	for i, zone := range zones {
		err := create(zone)
		switch {
		case !errors.Is(err, ErrStockout):
			return err
		case i == len(zones)-1:
			return fmt.Errorf("no room for %s in %s; list other zones in --option zone, or choose another size: %w",
				what, strings.Join(zones, ", "), err)
		}
		log.Warn(fmt.Sprintf("%s has no room for %s; trying %s", zone, what, zones[i+1]))
	}
	return errors.New("there is no zone to use; set --option zone")
}
