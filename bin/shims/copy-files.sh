#!/bin/sh
# Usage: copy-files.sh GIT FOLDER REF
# Commits the files of the checkout in FOLDER on top of REF, unless it has them already, and prints that commit.
# It works on a copy of the index, and leaves the user's own as it is.
set -e
git=$1 ref=$3
cd "$2"
own=$("$git" rev-parse --path-format=absolute --git-path index)
export GIT_INDEX_FILE="$own.copy-$$"
trap 'rm -f "$GIT_INDEX_FILE"' EXIT
# git goes by the index's own time to tell which files may have changed unseen.
cp -p "$own" "$GIT_INDEX_FILE"
# With 1, git has added every file that it can read.
"$git" -c core.safecrlf=false add --all --ignore-errors || [ $? = 1 ]
tree=$("$git" write-tree)
commit=$("$git" rev-parse --quiet --verify "$ref" || true)
if [ -z "$commit" ] || [ "$tree" != "$("$git" rev-parse "$commit^{tree}")" ]; then
  parent=$commit
  commit=$("$git" -c user.name=pi-merge-ready -c user.email=pi-merge-ready@localhost \
    commit-tree --no-gpg-sign ${parent:+-p "$parent"} -m "The files during a repair" "$tree")
  "$git" update-ref "$ref" "$commit" "$parent"
fi
echo "$commit"
