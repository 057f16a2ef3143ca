#!/bin/sh
# The compiler's launcher: runs its arguments, which start with ccache.
#
# When a precompiled header is made again, ccache takes the old one for an input, and so misses. The compiler never
# writes the same one twice, so every object that uses the new one would miss too. The old one therefore goes first.
previous=
for argument; do
  case "$previous $argument" in
    "-o "*.gch | "-o "*.pch) rm -f "$argument" ;;
  esac
  previous=$argument
done
exec "$@"
