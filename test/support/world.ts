import { GitHub } from "../github/index.ts";
import { startProxy } from "../github/proxy.ts";
import type { Pull } from "../github/pull.ts";
import { Model } from "../model/index.ts";
import { Machine, type MachineOptions } from "./machine.ts";
import { clone, type ProjectOptions, project } from "./project.ts";

export type World = Awaited<ReturnType<typeof startWorld>>;

/** The simulator, the scripted model, and one machine that uses them. */
export async function startWorld(options: MachineOptions = {}) {
  const github = new GitHub();
  const [proxy, model] = await Promise.all([startProxy(github), Model.start()]);
  const machine = new Machine(github, proxy, model, options);
  const machines = [machine];
  return {
    github,
    proxy,
    model,
    machine,
    project: (projectOptions?: ProjectOptions) => project(github, projectOptions),
    clone: (pull: Pull, on = machine) => clone(on, pull),
    newMachine(machineOptions?: MachineOptions) {
      const another = new Machine(github, proxy, model, machineOptions);
      machines.push(another);
      return another;
    },
    /** For use between cases: clears faults, logs and the model's script. */
    reset() {
      github.reset();
      model.reset();
    },
    /** Throws if a client asked for something that the simulator lacks. */
    async stop() {
      await Promise.all(machines.map((it) => it.stop()));
      await Promise.all([proxy.stop(), model.stop()]);
      await github.stop();
      if (github.unmodelled.length > 0) throw new Error(`Not simulated: ${[...new Set(github.unmodelled)].join(", ")}`);
    },
  };
}
