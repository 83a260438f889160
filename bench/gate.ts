import type { Pi, World } from "../test/support/index.ts";
import { useTarball } from "./installed.ts";
import { check, ghThreads, head, ms, ratio, readyPull, row, target, timed, toolTime, typical } from "./measure.ts";

const LOOP = 100;

export async function gate(world: World): Promise<void> {
  const { machine } = world;
  const bin = useTarball(machine);
  const [ours, bare] = [await machine.pi(), await world.newMachine({ packages: [] }).pi()];
  const shell = (pi: Pi, command: string, wanted = /^/, runs?: number) =>
    typical(() => toolTime(pi, "bash", { command }, wanted), runs);
  const compare = async (name: string, command: string, runs: number, times = 1) => {
    const [time, base] = [
      (await shell(ours, command, /^/, runs)) / times,
      (await shell(bare, command, /^/, runs)) / times,
    ];
    row(name, ms(time), ms(base), target(`adds under 5 ms`, time - base < 5));
  };

  head("Gate", "With the package", "Baseline", "Target");
  await compare("An ordinary command", "true", 31);
  await compare("A `gh` call that cannot merge", `for i in $(seq ${LOOP}); do gh --version; done >/dev/null`, 3, LOOP);
  for (const scale of [1, 10]) {
    const pull = await readyPull(world, scale);
    pull.thread();
    const size = `${pull.threads.length} threads`;
    const base = await typical(() => timed(() => ghThreads(machine, pull)));
    const cli = async () => check(JSON.stringify(await machine.run("node", [bin, "gate", pull.url])), /unresolved/);
    const report = (name: string, time: number) =>
      row(`${name}, ${size}`, ms(time), ms(base), `${ratio(time / base)}; ${target("1.2×", time / base <= 1.2)}`);
    report("Refusing `gh pr merge`", await shell(ours, `gh pr merge ${pull.url} --squash`, /unresolved/));
    report("`merge-ready gate`", await typical(() => timed(cli)));
  }
}
