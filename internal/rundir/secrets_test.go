package rundir_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
)

func TestALaterProcessHidesWhatAnEarlierOneKnewWithoutAStoredSecret(t *testing.T) {
	dir := t.TempDir()
	first := rundir.NewRedactor([]string{"API_TOKEN=zq81Kf73Lm20xv"}, nil)
	must(t, first.Keep(dir))
	first.Add("learnt later")
	stored := files(t, dir)
	for name, text := range stored {
		if first.String(text) != text {
			t.Errorf("%s holds a secret", name)
		}
		write(t, dir, name, text+"\n{\"head\":1,\"len") // as a crash leaves it
	}
	second := rundir.NewRedactor([]string{"PASSWORD=swordfish"}, nil)
	must(t, second.Keep(dir))
	third := rundir.NewRedactor(nil, nil)
	must(t, third.Keep(dir))
	text := "zq81Kf73Lm20xv, learnt later, learnt early, " + base64.StdEncoding.EncodeToString([]byte("swordfish"))
	if got := third.String(text); got != "[REDACTED], [REDACTED], learnt early, [REDACTED]" {
		t.Errorf("got %q", got)
	}
	r := claim(t, t.TempDir(), rundir.Options{Redactor: third})
	for name, want := range map[string]string{
		"use zq81Kf73Lm20xv": "use [REDACTED]", "catch a swordfish": "catch a swordfish", "eat --fish=swordfish": "eat --fish=swordfish",
		"login --password=swordfish": "login --password=[REDACTED]", "login --password 'swordfish'": "login --password '[REDACTED]'",
		"apply https://me:swordfish@host/a": "apply https://me:[REDACTED]@host/a",
	} {
		steps := r.step(name, events.Passed).Result().Steps
		if got := steps[len(steps)-1].Name; got != want {
			t.Errorf("the step %q is called %q", name, got)
		}
	}
}

func TestSecretsAreFoundAnywhereInAJob(t *testing.T) {
	type action struct {
		Command, Env []string
		Set          map[string]string
		Path         string
		Next         *action
	}
	step := &action{
		Command: []string{"sh", "-c", "login --password=hidden-1 && TOKEN=hidden-2 push", "--api-key", "hidden-3", "--user=visible-1"},
		Env:     []string{"DB_PASSWORD=hidden 4 --and more", "MODE=visible-2"},
		Set:     map[string]string{"db.password": "hidden-5", "image": "visible-3"},
		Path:    "https://me:hidden-6@example.com/visible-4",
	}
	step.Next = step
	r := rundir.NewRedactor(nil, nil)
	r.AddFrom(struct{ Steps []any }{[]any{step, nil}})
	got := r.String("hidden-1 hidden-2 hidden-3 hidden 4 --and more hidden-5 hidden-6 visible-1 visible-2 visible-3 visible-4")
	if want := strings.Repeat("[REDACTED] ", 6) + "visible-1 visible-2 visible-3 visible-4"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestASecretThatIsAFileLeavesItsOrdinaryLinesAlone(t *testing.T) {
	const file = "apiVersion: v1\n[section]\nusers:\n- name: someone\n  password: \"swordfish\"\n  id=zq81Kf73Lm20xv\nan opaque line\n"
	r := rundir.NewRedactor(nil, nil)
	r.Add(file)
	r.Add("user: admin")
	const want = "apiVersion: v1\n[section]\nusers:\n- name: someone\n  password: \"[REDACTED]\"\n  id=[REDACTED]\n[REDACTED]\n"
	if got := r.String(file + base64.StdEncoding.EncodeToString([]byte(file)) + " user: admin"); got != want+"[REDACTED] [REDACTED]" {
		t.Errorf("got %q", got)
	}
}

func TestAPlannedPathIsNoSecret(t *testing.T) {
	r := rundir.NewRedactor(nil, nil)
	r.AddFrom([]string{"PWD=/not/unpacked/yet", "GOOGLE_APPLICATION_CREDENTIALS=/not/here/key.json", "DB_PWD=/hidden-1"})
	const paths = "/not/unpacked/yet /not/here/key.json "
	if got := r.String(paths + "/hidden-1"); got != paths+"[REDACTED]" {
		t.Errorf("got %q", got)
	}
}
