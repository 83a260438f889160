// Plays every scene for the seeds in its arguments, and prints the scores as JSON.
import { drive } from "./driver.ts";
import { play, type Score } from "./play.ts";
import { SCENES } from "./scenes.ts";

export type Played = Score & { scene: string };

const played: Played[] = [];
for (const seed of process.argv.slice(2)) {
  for (const [name, scene] of Object.entries(SCENES)) {
    played.push({ scene: name, ...(await play(scene, Number(seed), drive)) });
  }
}
console.log(JSON.stringify(played));
