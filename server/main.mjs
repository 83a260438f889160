// Node 20 cannot strip types, and later versions refuse to under node_modules.
import { createJiti } from "jiti";

await createJiti(import.meta.url).import("./main.ts");
