import { expectNoMore, parseFlags } from "../../core/args.ts";
import { liveAddress } from "../../core/launch/address.ts";
import { expectPerson, parsePort } from "../../core/launch/commands.ts";
import { Service } from "../../core/launch/service.ts";
import { agentDirOf } from "../../core/paths.ts";

const NOT_INSTALLED = "The service is not installed.";

async function install(service: Service, port?: number): Promise<number> {
  expectPerson("install the service");
  await service.install(port);
  const { name, file, logs } = service.manager;
  const lines = [
    `Installed ${file}, and told ${name} to start it. Its log: ${logs}`,
    "It gets no token or API key from this shell. `merge-ready doctor` checks that it can sign in without them.",
    (await service.lingerProblem()) ?? [],
  ];
  console.log(lines.flat().join("\n"));
  return 0;
}

async function uninstall(service: Service): Promise<number> {
  expectPerson("uninstall the service");
  const { isInstalled } = service;
  if (isInstalled) await service.uninstall();
  console.log(isInstalled ? "Stopped and removed the service. Its watches are kept, as stale." : NOT_INSTALLED);
  return 0;
}

async function status(service: Service): Promise<number> {
  const address = liveAddress(agentDirOf(process.env));
  const running =
    address?.isService && `running (pid ${address.pid}, version ${address.edition.version}, port ${address.port})`;
  if (!running) await service.expectManager();
  const { file, logs } = service.manager;
  const lines = service.isInstalled
    ? [
        `The service is ${running || "not running. `merge-ready service install` starts it again"}.`,
        `File: ${file}`,
        `Log: ${logs}`,
        (await service.lingerProblem()) ?? [],
      ]
    : [NOT_INSTALLED, running ? `\`merge-ready serve\` is ${running}.` : []];
  console.log(lines.flat().join("\n"));
  return running ? 0 : 1;
}

export async function run(args: string[], usage: string): Promise<number> {
  const { values, positionals } = parseFlags(args, { port: { type: "string" } }, usage);
  const [word, ...rest] = positionals;
  const action = new Map(Object.entries({ install, uninstall, status })).get(word ?? "");
  if (!action) expectNoMore(positionals, usage);
  if (!action) throw new Error(`Say install, uninstall or status.\n${usage}`);
  expectNoMore(action === install || values.port === undefined ? rest : ["--port"], usage);
  return action(new Service(process.env), parsePort(values.port));
}
