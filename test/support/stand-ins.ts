/** Programs that would otherwise leave the machine, as sh scripts by name. */
export function standIns(reposRoot: string, path: string): Record<string, string> {
  const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
  const browser = `#!/bin/sh\nfor url; do :; done\necho "$url" >> "$HOME/opened.log"\n`;
  // `ssh -G` is the real ssh, which ignores $HOME unless told. Anything else is served from the simulator's folder.
  const ssh = `#!/bin/sh
real() { PATH=${quote(path)} ssh -F "$HOME/.ssh/config" "$@"; }
case " $* " in *" -G "*) real "$@"; exit ;; esac
echo "$*" >> "$HOME/ssh.log"
for word; do target=$command; command=$word; done
host=$(real -G "$target" 2>/dev/null | sed -n 's/^hostname //p')
host=\${host:-\${target#*@}}
host=\${host#ssh.}
name=$(echo "\${command#* }" | tr -d "'" | sed 's,^/,,; s,\\.git$,,')
case $command in
  git-upload-pack*) exec git upload-pack ${quote(reposRoot)}"/$host/$name.git" ;;
  git-receive-pack*)
    git receive-pack ${quote(reposRoot)}"/$host/$name.git" || exit
    GIT_TERMINAL_PROMPT=0 git -c http.extraHeader="x-pushed-over-ssh: 1" ls-remote "https://$host/$name.git" >/dev/null 2>&1
    exit 0 ;;
  *) exit 255 ;;
esac
`;
  // Says in `awake.log` when it starts, and when the command that it was given ends.
  const awake = `#!/bin/sh\necho "on $*" >> "$HOME/awake.log"\nfor last; do :; done\n"$last"\necho off >> "$HOME/awake.log"\n`;
  // Logs to `services.log`, then does what the test has put in `services.sh`.
  const manager = `#!/bin/sh\necho "\${0##*/} $*" >> "$HOME/services.log"\n[ ! -f "$HOME/services.sh" ] || . "$HOME/services.sh"\n`;
  const system = {
    caffeinate: awake,
    "systemd-inhibit": awake,
    systemctl: manager,
    loginctl: manager,
    launchctl: manager,
  };
  return { ssh, open: browser, "xdg-open": browser, ...system };
}
