#!/bin/sh
# Stands first on a test command's PATH, and hands every call on to the real go.
# "go test" gets -v, even if a Makefile has replaced our GOFLAGS, and a GODEBUG of its own,
# so that it executes even if the script ran it before.
path=:$PATH:
case $path in *":${0%/*}:"*) path=${path%%":${0%/*}:"*}:${path#*":${0%/*}:"} ;; esac
path=${path#:}
PATH=${path%:}

case "$1 $3" in
"test "* | "-C test") export GODEBUG="${GODEBUG:+$GODEBUG,}kubetestcall=$$" ;;
"tool "*) exec go "$@" ;;
*)
	# A Makefile's "go build $(GOFLAGS)" would be refused for our -test.v, which comes before any package.
	flags=true
	for word; do
		shift
		case $word in .* | /*) flags=false ;; -test.v) $flags && continue ;; esac
		set -- "$@" "$word"
	done
	exec go "$@"
	;;
esac
case " $* " in *" -json "* | *" --json "* | *" -json=true "*) exec go "$@" ;; esac

# -C must stay the first flag.
case "$1 $2" in
"-C "*) dir=$2 && shift 3 && exec go -C "$dir" test -v "$@" ;;
"test -C") dir=$3 && shift 3 && exec go -C "$dir" test -v "$@" ;;
"test -C="*) dir=$2 && shift 2 && exec go "$dir" test -v "$@" ;;
*) shift && exec go test -v "$@" ;;
esac
