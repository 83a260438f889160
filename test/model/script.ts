export type ModelRequest = {
  at: number;
  model: string;
  effort?: string;
  apiKey?: string;
  /** Pi's system prompt, which names the working directory. */
  system: string;
  /** The last user message. */
  prompt: string;
  /** How many replies the model has already given to this prompt. */
  step: number;
  /** The tool results since the prompt. */
  results: string[];
  tools: string[];
  messages: { role: string; text: string }[];
};

export type ToolCall = { name: string; args: object };

/** A reply with no tool calls ends the turn. */
export type Reply =
  | { text?: string; calls?: ToolCall[]; delay?: number }
  | { status: number; message?: string; headers?: Record<string, string> }
  | "hang";

export type Script = (request: ModelRequest) => Reply | Promise<Reply>;

export const say = (text: string) => ({ text });
export const call = (name: string, args: object = {}, text?: string) => ({ text, calls: [{ name, args }] });
export const bash = (command: string, text?: string) => call("bash", { command }, text);

/** Plays the steps in order for each prompt, and then ends the turn. */
export function turn(...steps: (Reply | Script)[]): Script {
  return (request) => {
    const step = steps[request.step] ?? say("Done.");
    return typeof step === "function" ? step(request) : step;
  };
}

const CALL = "Call this tool: ";

/** A prompt that makes the model call one tool, whatever its script. */
export const callPrompt = (name: string, args: object) => CALL + JSON.stringify({ name, args });

/** Answers what is no business of a test's script: `callPrompt`, and compaction, which offers no tools. */
export function builtIn(request: ModelRequest): Script | undefined {
  if (request.tools.length === 0) return () => say("A summary of the work so far.");
  return request.prompt.startsWith(CALL) ? turn({ calls: [JSON.parse(request.prompt.slice(CALL.length))] }) : undefined;
}
