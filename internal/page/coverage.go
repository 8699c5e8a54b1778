package page

import (
	"io/fs"
	"maps"
	"path"
	"slices"

	"golang.org/x/tools/cover"
)

// coverage is what the run's Go coverage profile amounts to.
type coverage struct {
	Total    statements
	Packages []statements
}

// statements counts those of a package.
type statements struct {
	Package      string
	Covered, All int
}

func (s statements) Percent() float64 { return 100 * float64(s.Covered) / float64(max(s.All, 1)) }

func (s statements) with(block cover.ProfileBlock) statements {
	return statements{s.Package, s.Covered + block.NumStmt*min(block.Count, 1), s.All + block.NumStmt}
}

// readCoverage returns nil if the run has no profile.
func readCoverage(dir fs.FS) *coverage {
	file, err := dir.Open("coverage.out")
	if err != nil {
		return nil
	}
	defer file.Close()
	profiles, err := cover.ParseProfilesFromReader(file)
	if err != nil || len(profiles) == 0 {
		return nil // a test may have given that name to a file of its own
	}
	var sum coverage
	byName := map[string]statements{}
	for _, profile := range profiles {
		own := byName[path.Dir(profile.FileName)]
		own.Package = path.Dir(profile.FileName)
		for _, block := range profile.Blocks {
			own, sum.Total = own.with(block), sum.Total.with(block)
		}
		byName[own.Package] = own
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		sum.Packages = append(sum.Packages, byName[name])
	}
	return &sum
}
