/** A copy of `set` with `values` in it or out of it. By default the first value's state is flipped. */
export function toggled(set: ReadonlySet<string>, values: string[], on = !set.has(values[0] ?? "")): Set<string> {
  return new Set(on ? [...set, ...values] : [...set].filter((value) => !values.includes(value)));
}
