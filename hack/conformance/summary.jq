# Sums up a result.json. $listed holds every conformance spec, and $left_out a left-out-*.txt.

def causes:
  reduce ($left_out | split("\n")[] | select(. != "")) as $line ([];
    if $line | startswith("## ") then . + [{cause: $line[3:], patterns: []}]
    elif $line | startswith("#") then .
    else .[-1].patterns += [$line] end);

# What failures of one kind have in common: the first line, less names and numbers.
def gist: (.message // "") | split("\n")[0] // "" | gsub("\"[^\"]*\""; "\"…\"") | gsub("[a-z0-9./-]*[0-9][a-z0-9./-]*"; "…") | .[:100];

def groups(key): group_by(key) | sort_by(-length)[];

.specs as $planned
| ($planned | map({key: .name, value: true}) | from_entries) as $is_planned
| causes as $causes
| [$listed[0][].name | select($is_planned[.] | not) | . as $name
    | first(($causes[] | select(any(.patterns[]; . as $pattern | $name | test($pattern))).cause), "not selected by the flags")] as $omitted
| "\($deployment): \($listed[0] | length) conformance specs",
  ($planned | groups(.status) | "  \(length) \(.[0].status)"),
  "  \($omitted | length) left out",
  ($omitted | groups(.) | "      \(length) \(.[0])"),
  ($planned | map(select(.status == "failed")) | groups(gist)
    | "\n\(length) failed with: \(.[0] | gist)", "    \(.[].name)")
