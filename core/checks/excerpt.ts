/** A line that competes for room. */
export interface Ranked {
  text: string;
  /** Lines of lower rank are the last to be left out. */
  rank: number;
  /** Its place among the lines that are shown. */
  order: number;
}

/** Every text gets its lines below one of these ranks before any text gets lines beyond it. */
const TIERS = [8, 16, Number.POSITIVE_INFINITY];

const sizeOf = ({ text }: Ranked) => Buffer.byteLength(text) + 1;

/** The best lines that fit in `bytes`, in order. */
export function excerpt(lines: Ranked[], bytes: number): string {
  let left = bytes;
  const chosen = lines
    .toSorted((a, b) => a.rank - b.rank)
    .filter((line) => {
      const fits = sizeOf(line) <= left;
      if (fits) left -= sizeOf(line);
      return fits;
    });
  return chosen
    .sort((a, b) => a.order - b.order)
    .map(({ text }) => text)
    .join("\n");
}

/** Equal shares, except that what one does not want goes to the others. */
function share(wants: number[], total: number): number[] {
  const shares = wants.map(() => 0);
  let left = total;
  for (const [done, [index, want]] of [...wants.entries()].sort(([, a], [, b]) => a - b).entries()) {
    shares[index] = Math.min(want, Math.floor(left / (wants.length - done)));
    left -= shares[index];
  }
  return shares;
}

/** An excerpt of each text, with `bytes` shared among them by need. */
export function excerpts(texts: Ranked[][], bytes: number): string[] {
  const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);
  let given = texts.map(() => 0);
  for (const tier of TIERS) {
    const needs = texts.map((lines) => sum(lines.filter(({ rank }) => rank < tier).map(sizeOf)));
    const more = share(
      needs.map((need, index) => need - (given[index] ?? 0)),
      bytes - sum(given),
    );
    given = given.map((had, index) => had + (more[index] ?? 0));
  }
  return texts.map((lines, index) => excerpt(lines, given[index] ?? 0));
}
