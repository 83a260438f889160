export interface Flags {
  positionals: string[];
  /** In order, by long name. A switch has the value "true" unless it was given another. */
  options: [name: string, value: string][];
}

/**
 * Reads arguments as gh does: flags anywhere, short ones clustered, and values that may start with a dash.
 * `valued` maps each flag that takes a value to its long name.
 */
export function readFlags(args: string[], valued: Record<string, string>): Flags {
  const flags: Flags = { positionals: [], options: [] };
  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    const [, long, given] = /^--([^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
    if (arg === "--") flags.positionals.push(...rest.splice(0));
    else if (long)
      flags.options.push([long, given ?? (Object.values(valued).includes(long) ? (rest.shift() ?? "") : "true")]);
    else if (!/^-./.test(arg)) flags.positionals.push(arg);
    else {
      for (let at = 1; at < arg.length; at++) {
        const [letter, tail] = [arg.charAt(at), arg.slice(at + 1)];
        const name = valued[letter];
        const takesTail = name !== undefined || tail.startsWith("=");
        flags.options.push([
          name ?? letter,
          takesTail ? (tail ? tail.replace(/^=/, "") : (rest.shift() ?? "")) : "true",
        ]);
        if (takesTail) break;
      }
    }
  }
  return flags;
}

export function optionOf({ options }: Flags, ...names: string[]): string | undefined {
  return options.findLast(([name]) => names.includes(name))?.[1];
}

export function isOn(flags: Flags, ...names: string[]): boolean {
  return /^(1|t|true)$/i.test(optionOf(flags, ...names) ?? "");
}
