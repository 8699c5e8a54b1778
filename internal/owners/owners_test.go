package owners_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kubetest/kubetest/internal/owners"
)

const file = `name,owner,auto-assigned,sig
DEFAULT,sig-testing,0,testing
Job *,sig-apps,0,apps
Job mounts *,sig-storage,0,storage
"Job mounts a disk, twice",sig-node,1,node
[Feature:LoadBalancer] *,sig-network,0,network
Café opens,sig-ui,0,ui
`

func wantOwners(t *testing.T, data string) {
	t.Helper()
	table, err := owners.Parse([]byte(data))
	if err != nil {
		t.Fatal(err)
	}
	for spec, want := range map[string]string{
		"[sig-x] Job adopts a/b [Slow]":            "sig-apps",
		"job   MOUNTS {ext4} a volume":             "sig-storage",
		"[sig-x] Job mounts a disk, twice [Slow]":  "sig-node",
		"[Feature:LoadBalancer] Service serves":    "sig-network",
		"[sig-auth] [Feature:Other] Service fails": "sig-auth",
		"CronJob runs": "sig-testing",
		"Café opens":   "sig-ui",
	} {
		if got := table.Owner(spec); got != want {
			t.Errorf("Owner(%q) = %q, want %q", spec, got, want)
		}
	}
}

func savedForms() map[string]string {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	separated := func(by string) string {
		return strings.ReplaceAll(strings.ReplaceAll(file, ",", by), by+" twice", ", twice")
	}
	var three strings.Builder
	for line := range strings.Lines(file) {
		three.WriteString(line[:strings.LastIndex(line, ",")] + "\n")
	}
	return map[string]string{
		"clean":          file,
		"three columns":  three.String(),
		"BOM":            "\ufeff" + file,
		"CRLF":           strings.ReplaceAll(file, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(file, "\n", "\r"),
		"UTF-16":         utf16,
		"semicolons":     "sep=;\n" + separated(";"),
		"tabs":           separated("\t"),
		"header case":    strings.Replace(file, "name,owner,auto-assigned,sig", " Name, OWNER ,Auto Assigned,SIG", 1),
		"empty rows":     strings.ReplaceAll(file, "\n", "\n,,,\n\n"),
		"title":          "Owners of \"our\" tests,,,\n\n" + file,
		"comments":       strings.Replace(file, "Job *", "# the \"apps\" area\nJob *", 1),
		"padded":         strings.ReplaceAll(file, "\n", ",,\n"),
		"number formats": strings.NewReplacer(",0,", ",0E+00,", ",1,", ",TRUE,").Replace(file),
		"no last break":  strings.TrimSpace(file),
	}
}

func TestEverySavedFormGivesTheSameOwners(t *testing.T) {
	for name, data := range savedForms() {
		t.Run(name, func(t *testing.T) { wantOwners(t, data) })
	}
}

func TestABrokenRowIsNamedByLine(t *testing.T) {
	for row, want := range map[string]string{
		"a, b,sig-x,0,x":  "line 10: the row has 5 fields",
		"a, b,sig-x,0":    `line 10: auto-assigned is "sig-x"`,
		",sig-x,0,x":      "line 10: the row has no name",
		"lonely":          `line 10: "lonely" has no owner`,
		"\"open,sig-x\nb": "line 10: extraneous or missing",
		"JOB *,sig-x,0,x": `line 10: "JOB *" belongs to "sig-x" here and to "sig-apps" on line 4`,
	} {
		if _, err := owners.Parse([]byte("Title\n" + file + "\n" + row + "\n")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("row %q: got %v, want %q", row, err, want)
		}
	}
	for data, want := range map[string]string{"": "no header", "Job *,sig-apps\n": "no header",
		strings.Repeat("x", 9<<20): "larger than 8 MiB"} {
		if _, err := owners.Parse([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestVerifyFindsUnownedSpecsAndDeadRows(t *testing.T) {
	table, err := owners.Parse([]byte(file + "job *,sig-apps\n"))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(table.Verify(owners.Listing{Names: []string{"Job mounts a disk, twice", "[sig-auth] Tokens expire", "Café opens"}}))
	want := `[no row owns the test "[sig-auth] Tokens expire" line 6: "[Feature:LoadBalancer] *" matches no test ` +
		`line 8: "job *" repeats line 3]`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestUpdateChangesOnlyWhatIsWrong(t *testing.T) {
	before := "\ufeffOur tests\r\nName;Owner;Auto-assigned;SIG;Notes\r\nDEFAULT;team;0;;\r\n\r\n" +
		"# old\r\nGone;team;0;;\r\nJob *;sig-apps;0;apps;ask first"
	after := "\ufeffOur tests\r\nName;Owner;Auto-assigned;SIG;Notes\r\nDEFAULT;team;0;;\r\n\r\n" +
		"# old\r\nJob *;sig-apps;0;apps;ask first\r\n" +
		"[] =SUM(A1);team;1;;\r\n\"Tokens; all\";sig-auth;1;auth;\r\n"
	got, err := owners.Update([]byte(before), owners.Listing{Names: []string{"Job runs", "[sig-auth] Tokens; all [Slow]", "=SUM(A1)"}})
	if err != nil || string(got) != after {
		t.Errorf("got %q, %v\nwant %q", got, err, after)
	}
}

func TestUpdateRefusesToGuess(t *testing.T) {
	if _, err := owners.Update([]byte(file), owners.Listing{Names: nil}); err == nil {
		t.Error("an empty list of specs emptied the file")
	}
	if _, err := owners.Update(nil, owners.Listing{Names: []string{"untagged"}}); err == nil || !strings.Contains(err.Error(), "DEFAULT") {
		t.Errorf("got %v, want advice to add a DEFAULT row", err)
	}
}

func FuzzUpdateMendsWhatParseAccepts(f *testing.F) {
	for _, data := range savedForms() {
		f.Add([]byte(data), "[sig-x] New *spec*\n#2", "default")
	}
	f.Add([]byte(file), "[sig-x]", "{[}] a \"b\" \xff")
	f.Fuzz(func(t *testing.T, data []byte, first, second string) {
		specs := []string{first, second, "[sig-apps] Job runs"}
		mended, err := owners.Update(data, owners.Listing{Names: specs})
		if err != nil {
			return
		}
		table, err := owners.Parse(mended)
		if err != nil {
			t.Fatalf("%q does not parse: %v", mended, err)
		}
		for _, problem := range table.Verify(owners.Listing{Names: specs}) {
			t.Errorf("%q: %v", mended, problem)
		}
	})
}

func TestRowsOfTestsThatCannotBeListedAreKept(t *testing.T) {
	const kept, other = "name,owner\nTestScale,apps\nTestScale/up*,nodes\n", "pytest: test_login,auth\n"
	for partial, want := range map[bool]string{false: kept, true: kept + other} {
		got, err := owners.Update([]byte(kept+other), owners.Listing{Names: []string{"TestScale"}, Partial: partial})
		if err != nil || string(got) != want {
			t.Errorf("partial: %t; got %q, %v", partial, got, err)
		}
	}
	table, _ := owners.Parse([]byte(kept))
	if up, down := table.Owner("TestScale/up"), table.Owner("TestScale/down"); up != "nodes" || down != "apps" {
		t.Errorf("the subtests belong to %q and %q", up, down)
	}
}
