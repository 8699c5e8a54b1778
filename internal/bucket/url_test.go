package bucket

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"gs://logs": "gs://logs", "gs://logs/": "gs://logs", "gs://my.logs//a/./b c/": "gs://my.logs/a/b c",
		"": "", "logs/a": "", "s3://logs": "", "gs://": "", "gs:///a": "", "gs://Logs": "",
		"gs://logs/../a": "", "gs://logs/a#1": "", "gs://logs/a\n": "",
	} {
		got, err := Parse(text)
		if (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestPresubmitNeedsItsPull(t *testing.T) {
	if job, err := JobFromEnv(func(name string) string { return map[string]string{"JOB_TYPE": "presubmit"}[name] }); err == nil {
		t.Errorf("accepted %+v", job)
	}
}
