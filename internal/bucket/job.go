package bucket

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Job is what Prow says about a run. The zero value is a run outside Prow.
type Job struct {
	Name, Type, BuildID string
	Org, Repo           string
	Pull, Refs          string
	BaseSHA, PullSHA    string
}

// JobFromEnv reads Prow's variables, and refuses those that would misplace the upload.
func JobFromEnv(getenv func(string) string) (Job, error) {
	job := Job{
		Name: getenv("JOB_NAME"), Type: getenv("JOB_TYPE"), BuildID: cmp.Or(getenv("BUILD_ID"), getenv("BUILD_NUMBER")),
		Org: getenv("REPO_OWNER"), Repo: getenv("REPO_NAME"), Pull: getenv("PULL_NUMBER"), Refs: getenv("PULL_REFS"),
		BaseSHA: getenv("PULL_BASE_SHA"), PullSHA: getenv("PULL_PULL_SHA"),
	}
	if job.Type == "presubmit" && (job.Pull == "" || job.Repo == "") {
		return Job{}, fmt.Errorf("JOB_TYPE is presubmit, so REPO_NAME and PULL_NUMBER must be set; they are %q and %q", job.Repo, job.Pull)
	}
	return job, nil
}

// layout is where a build goes, relative to the upload target.
type layout struct {
	id     string
	build  string
	latest []string // the directories of latest-build.txt
	link   string   // a presubmit's entry in the index of its job
}

func (j Job) commit() string { return cmp.Or(j.PullSHA, j.BaseSHA) }

// layout returns the place of a build's nth run. Spyglass sorts builds as numbers,
// so n goes into the job's name, and a run without a build id is numbered by its start.
func (j Job) layout(started time.Time, n int) layout {
	name := segment(cmp.Or(j.Name, "kubetest"))
	if n > 1 {
		name += "-run-" + strconv.Itoa(n)
	}
	id := segment(cmp.Or(j.BuildID, strconv.FormatInt(started.UnixMicro(), 10)))
	index := path.Join("pr-logs/directory", name)
	switch j.Type {
	case "presubmit":
		dir := path.Join("pr-logs/pull", segment(strings.TrimPrefix(j.Org+"_"+j.Repo, "_")), segment(j.Pull), name)
		return layout{id, path.Join(dir, id), []string{index, dir}, path.Join(index, id+".txt")}
	case "batch":
		return layout{id, path.Join("pr-logs/pull/batch", name, id), []string{index}, ""}
	}
	dir := path.Join("logs", name)
	return layout{id, path.Join(dir, id), []string{dir}, ""}
}

// segment makes one element of a path; a Jenkins job in a folder has a slash in its name.
func segment(text string) string {
	if strings.Trim(text, ".") == "" {
		return "_" + text
	}
	return storable(strings.ReplaceAll(text, "/", "_"))
}

// storable replaces what an object's name cannot hold.
func storable(name string) string {
	var b strings.Builder
	for i, r := range name {
		if unicode.IsControl(r) || r == unicode.ReplacementChar {
			fmt.Fprintf(&b, "%%%02X", name[i])
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
