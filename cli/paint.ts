import { styleText } from "node:util";

/** Colours text for a terminal, and leaves it plain for a pipe or under NO_COLOR. */
export function paint(colour: "green" | "red" | "yellow" | "magenta", text: string): string {
  const { NO_COLOR, TERM } = process.env;
  return process.stdout.isTTY && !NO_COLOR && TERM !== "dumb" ? styleText(colour, text) : text;
}
