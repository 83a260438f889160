#!/bin/sh
# Usage: reap.sh TURN_ID FOLDER
# Waits for its input to end, as it does however the parent dies, and then ends every process of one repair.
# Pi gives each command a process group of its own, and a background job outlives its shell, so they are found in
# three ways:
# - FOLDER has a file named after each group that the repair is known to have started.
# - A process whose parent is in such a group belongs too, with its own group.
# - So does one that inherited MERGE_READY_TURN. macOS hides the environment of many programs, so this is not enough.
mark="MERGE_READY_TUR[N]=$1" # The brackets keep the search from finding itself.
folder=$2

# The id of a group that has ended can be given to a stranger, so it is forgotten within a second.
forget_ended() {
  for file in "$folder"/*; do
    id=${file##*/}
    # To kill, -1 means every process. A shell in a container can have that id.
    { [ "$id" -gt 1 ] && kill -s 0 -- "-$id"; } 2>/dev/null || rm -f "$file"
  done
}

# Prints the known groups and those of their descendants, leaving out any in which only zombies remain.
groups_alive() {
  { ps -A -o pid= -o ppid= -o pgid= -o stat= || echo none; } | awk -v known="$(ls "$folder" | tr '\n' ' ')" '
    BEGIN { split(known, ids, " "); for (i in ids) ours[ids[i]] = 1 }
    $1 == "none" { for (id in ours) print id; next }
    $4 !~ /^Z/ { parent[$1] = $2; group[$1] = $3 }
    END {
      do {
        grew = 0
        for (pid in parent)
          if (!(group[pid] in ours) && (parent[pid] in parent) && (group[parent[pid]] in ours)) grew = ours[group[pid]] = 1
      } while (grew)
      for (pid in parent) if ((group[pid] in ours) && group[pid] > 1 && !seen[group[pid]]++) print group[pid]
    }'
}

marked() {
  if [ -r /proc/self/environ ]; then
    grep -ls "$mark" /proc/[0-9]*/environ | cut -d/ -f3
  else
    ps axeww -o pid= -o command= | awk "/$mark/ { print \$1 }"
  fi
}

while [ -d "$folder" ] && sleep 1; do forget_ended; done </dev/null &
read -r word

if [ "$word" != spare ]; then
  # TERM comes first, so that git removes its lock files.
  for signal in TERM TERM KILL KILL KILL; do
    forget_ended
    groups=$(groups_alive)
    pids=$(marked)
    [ -n "$groups$pids" ] || break
    for id in $groups; do
      # A descendant that outlasts TERM may have lost its parent by the next round.
      true >"$folder/$id"
      kill -s "$signal" -- "-$id"
    done
    for pid in $pids; do kill -s "$signal" -- "-$pid" || kill -s "$signal" "$pid"; done
    sleep 0.2
  done
fi
rm -rf "$folder"
