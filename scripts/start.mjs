import { install } from "./setup.mjs";

install();
const { createJiti } = await import("jiti");
await createJiti(import.meta.url).import("./start.ts");
