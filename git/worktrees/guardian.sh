#!/bin/sh
# Runs git so that nothing it starts outlives the worker. It is started by setsid, and so leads a process group.
# Only the worker holds the other end of standard input: however the worker dies, that ends, and so does the group.
exec 3<&0
{ read -r _ <&3; kill -KILL 0; } >/dev/null 2>&1 &
watcher=$!
trap 'kill -KILL 0' INT

# simple-git waits 50 ms more for a command that has printed nothing.
echo >&2

# Git and its children inherit a share of the family's lock, so the next change waits until the last of them has gone.
${FAMILY_LOCK:+flock --shared --no-fork "$FAMILY_LOCK"} git "$@" </dev/null 3<&- &
wait $!
status=$?
kill -KILL $watcher
wait $watcher 2>/dev/null
exit $status
