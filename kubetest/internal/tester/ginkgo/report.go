package ginkgo

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// Report is a JSON report, less its specs.
type Report struct {
	Description string
	Labels      []string
	Succeeded   bool
	// Focused says that FIt or its like was left in the source.
	Focused bool
	// Reasons are the failures that belong to no spec, such as "Suite Timeout Elapsed".
	Reasons []string
	Stats   struct{ SpecsThatWillRun int }
	Config  struct {
		DryRun     bool
		RandomSeed int64
		// GracePeriod is nil before Ginkgo 2.3, which lacks the flag.
		GracePeriod *int64
	}
}

// TimeoutReason is the entry of Report.Reasons for a suite that outlasted --ginkgo.timeout.
const TimeoutReason = "Suite Timeout Elapsed"

// ErrNoReport means that the suite ended without writing its report.
var ErrNoReport = errors.New("the suite wrote no report")

// ReadReport calls each for every spec and suite node in the report at path. It
// holds one at a time, with long strings cut in the middle, however large the file is.
func ReadReport(path string, each func(Spec)) (Report, error) {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return Report{}, ErrNoReport
	} else if err != nil {
		return Report{}, err
	}
	defer file.Close()
	report, err := decodeReport(json.NewDecoder(clipStrings(file)), each)
	if err != nil && !errors.Is(err, ErrNoReport) {
		err = fmt.Errorf("the suite's report is damaged: %w", err)
	}
	return report, err
}

func decodeReport(d *json.Decoder, each func(Spec)) (Report, error) {
	var r Report
	if err := expect(d, '['); errors.Is(err, io.EOF) || err == nil && !d.More() {
		return r, ErrNoReport
	} else if err != nil {
		return r, err
	}
	if err := expect(d, '{'); err != nil {
		return r, err
	}
	fields := map[json.Token]any{
		"SuiteDescription": &r.Description, "SuiteLabels": &r.Labels, "SuiteSucceeded": &r.Succeeded,
		"SuiteHasProgrammaticFocus": &r.Focused, "SpecialSuiteFailureReasons": &r.Reasons,
		"PreRunStats": &r.Stats, "SuiteConfig": &r.Config,
	}
	for d.More() {
		key, err := d.Token()
		if err != nil {
			return r, err
		}
		if field, wanted := fields[key]; wanted {
			err = d.Decode(field)
		} else if key == "SpecReports" {
			err = decodeSpecs(d, each)
		} else {
			err = d.Decode(new(json.RawMessage))
		}
		if err != nil {
			return r, err
		}
	}
	if err := expect(d, '}'); err != nil {
		return r, err
	}
	return r, expect(d, ']')
}

func decodeSpecs(d *json.Decoder, each func(Spec)) error {
	if first, err := d.Token(); err != nil || first == nil {
		return err
	}
	for d.More() {
		var spec Spec
		if err := d.Decode(&spec); err != nil {
			return err
		}
		each(spec)
	}
	return expect(d, ']')
}

func expect(d *json.Decoder, want json.Delim) error {
	got, err := d.Token()
	if err == nil && got != want {
		err = fmt.Errorf("found %v in place of %v", got, want)
	}
	return err
}
