# Shared by the gate's shims, which set $program first.
. "${0%/*}/../words.sh"

# Finds the real program, and PATH without this shim: a wrapper that looks for "the next one" must not come back here.
real= rest=
set -f
saved_ifs=$IFS
IFS=:
for folder in $PATH; do
  [ "$folder/$program" -ef "$0" ] && continue
  rest=${rest:+$rest:}$folder
  case $folder in */bin/shims/*) continue ;; esac
  if [ -z "$real" ] && [ -f "$folder/$program" ] && [ -x "$folder/$program" ]; then real=$folder/$program; fi
done
IFS=$saved_ifs
if [ -z "$real" ]; then
  echo "$program: command not found" >&2
  exit 127
fi

pass() {
  PATH=$rest
  exec "$real" "$@"
}

# Whether the first word is one of the others.
is_in() {
  wanted=$1
  shift
  for other; do [ "$other" != "$wanted" ] || return 0; done
  return 1
}

# Sets `command` to git's subcommand, and `count` to its position. `globals` names the arguments before it by position,
# so that eval never sees their text.
find_git_command() {
  globals= command= count=0 is_value=
  for word; do
    count=$((count + 1))
    if [ -n "$is_value" ]; then
      is_value=
    else
      case $word in
        -*) ! is_in "$word" $git_valued_options || is_value=1 ;;
        *) command=$word && break ;;
      esac
    fi
    globals="$globals \"\${$count}\""
  done
}

# The CLI runs the real program only if the gate lets it, so any failure on the way stops the merge.
check() {
  # Makes a Pi that is a Bun binary run a script. Node ignores it.
  export BUN_BE_BUN=1
  exec "${MERGE_READY_NODE:-node}" "${0%/*}/../../merge-ready.mjs" shim "$program" "$real" "$@"
}
