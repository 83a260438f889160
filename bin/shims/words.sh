# The gate's word lists. The shims source this file and core/gate/suspect.ts reads it, so keep to name='words'.

# gh's own commands that cannot merge, and likewise what may follow `gh pr`.
gh_commands='alias attestation auth browse cache codespace completion config gist gpg-key help issue label org project
  release repo ruleset run search secret ssh-key status variable version workflow'
gh_pr_actions='checkout checks close comment create diff edit list ls lock ready reopen revert review status unlock
  update-branch view'
# The commands and actions that post nothing, so that a repair can run them with no look for secrets.
gh_reading='--help --version -h auth checkout checks diff download help list ls search status version view watch'

# GraphQL mutations that merge, and the others that the gate has a say in.
merging_mutations='mergePullRequest enablePullRequestAutoMerge enqueuePullRequest mergeBranch'
other_mutations='updateRef resolveReviewThread'

# git's own commands that do not push. No alias can take their names.
git_commands='add blame branch checkout cherry-pick clone commit config diff fetch grep init log ls-files merge
  merge-base mv pull rebase remote reset restore rev-list rev-parse rm show stash status switch tag worktree'
# The options before git's subcommand that take the next word as their value.
git_valued_options='-C -c --git-dir --work-tree --namespace --config-env --attr-source'
# Taken for default branches, beside those that a remote's HEAD names.
default_branches='main master trunk develop'
