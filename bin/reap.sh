#!/bin/sh
# Waits for its input to end, as it does however the parent dies, and then ends every process of one repair.
# Pi gives each command a session of its own, and a background job outlives its shell, so parentage does not find
# them. They are known by the MERGE_READY_TURN that they inherit. The brackets keep the search from finding itself.
mark="MERGE_READY_TUR[N]=$1"
read -r word
[ "$word" = spare ] && exit 0

marked() {
  if [ -r /proc/self/environ ]; then
    grep -ls "$mark" /proc/[0-9]*/environ /proc/[0-9]*/cmdline | cut -d/ -f3
  else
    ps axeww -o pid= -o command= | awk "/$mark/ { print \$1 }"
  fi
}

# TERM comes first, so that git removes its lock files.
for signal in TERM TERM KILL KILL KILL; do
  pids=$(marked)
  [ -n "$pids" ] || break
  for pid in $pids; do
    kill -s "$signal" -- "-$pid" || kill -s "$signal" "$pid"
  done 2>/dev/null
  sleep 0.2
done
