// Review bodies and comments in the layouts that the bots use. The words are made up.

export const REFUND = "The refund is sent twice on a retry.";

const quote = (text: string) => text.replace(/^/gm, "> ");
const fold = (name: string, ...parts: string[]) =>
  `<details>\n<summary>${name} (${parts.length})</summary><blockquote>\n\n${parts.join("\n\n---\n\n")}\n\n</blockquote></details>`;

export function rabbitItem(tag = "_⚠️ Potential issue_ | _🟠 Major_", title = REFUND, lines = "2-3"): string {
  return `\`${lines}\`: ${tag}\n\n**${title}**\n\nSee \`other.ts:9\`.\n\n<details>\n<summary>🤖 Prompt for AI Agents</summary>\n\n\`\`\`\n**Critical:** quoted in a prompt\n\`\`\`\n\n</details>`;
}

export function rabbit(items = [rabbitItem()], section = "⚠️ Outside diff range comments"): string {
  const nitpicks = fold(
    "🧹 Nitpick comments",
    fold("src/name.ts", "`7`: **Prefer a longer name.**\n\nIt is major only in style."),
  );
  const outside = quote(
    `[!CAUTION]\nSome comments are outside the diff.\n\n${fold(section, fold("src/pay.ts", ...items))}`,
  );
  return `**Actionable comments posted: 0**\n\n${outside}\n\n${nitpicks}`;
}

export function rabbitWithIcons(grade: string): string {
  const icon = '<picture><img src="https://example.com/review_icons/a.svg" width="16" alt=""></picture>';
  return quote(`**⚠️ Outside diff range comments (1)**\n\n<details>
<summary><strong>${icon} ${grade}</strong> · ${REFUND} · <code>src/pay.ts:2</code></summary><blockquote>
<dl>\n<dd>\n<br>\n\n\`src/pay.ts:2\`\n**${icon} ${grade}** · **Functional Correctness** · **Quick win**

**${REFUND}**\n\nNothing records the first one.\n\n</dd>\n</dl>\n</blockquote></details>`);
}

export function codex(priority: string, commit = "a".repeat(40)): string {
  return `\n### 💡 Codex Review\n\nhttps://github.com/acme/app/blob/${commit}/src/pay.ts#L2-L3
**<sub><sub>![${priority} Badge](https://img.shields.io/badge/${priority}-orange?style=flat)</sub></sub>  ${REFUND}**

Nothing records the first one.\n\n<details> <summary>ℹ️ About Codex in GitHub</summary>\nIt reacts with 👍.\n</details>`;
}

export function greptile(priority: string): string {
  return `<h3>Confidence Score: 3/5</h3>\n\nOne P1 is left.\n\n<!-- greptile_failed_comments -->
<details open><summary><h3>Comments Outside Diff (1)</h3></summary>

1. \`src/pay.ts\`, line 2-3 ([link](https://github.com/acme/app/blob/${"a".repeat(40)}/src/pay.ts#L2-L3))

   <a href="#"><img alt="${priority}" src="https://example.com/p.svg" align="top"></a> **${REFUND}**

   Nothing records the first one.\n\n</details>`;
}

export function bugbot(severity: string): string {
  return `### ${REFUND}\n\n**${severity} Severity**\n\n<!-- DESCRIPTION START -->\nNothing records the first one.
<!-- DESCRIPTION END -->\n\n<!-- LOCATIONS START\nsrc/pay.ts#L2-L3\nLOCATIONS END -->`;
}

export function qodo(title = REFUND): string {
  const item = (heading: string, file: string) =>
    `<details>\n<summary>  ${heading} <code>🐞 Bug</code></summary>\n\n${quote(`<details open>\n<summary>Description</summary>\n<pre>\nMajor: quoted in a description\n</pre>\n<code>[${file}[R2-3]](https://github.com/acme/app/pull/1/files#diff-1R2-R3)</code>\n</details>`)}\n\n</details>`;
  return `<h3>Code Review by Qodo</h3>\n\n<code>🐞 Bugs (2)</code>\n\n<img src="https://example.com/a.png" alt="Action required">

${item(`1.  ${title}`, "src/pay.ts")}\n\n<details><summary><ins><strong>View medium (1)</strong></ins></summary><br/>
<img src="https://example.com/b.png" alt="Remediation recommended">\n\n${item("2.  A stale comment", "src/name.ts")}\n</details>`;
}

/** The details of the check "Claude Code Review", as code.claude.com/docs/en/code-review describes them. */
export function claudeCheck(...rows: [grade: string, line: number, issue: string][]): string {
  const table = rows.map(([grade, line, issue]) => `| ${grade} | \`src/pay.ts:${line}\` | ${issue} |`).join("\n");
  return `| Severity | File:Line | Issue |\n| --- | --- | --- |\n${table}\n\n<!-- bughunter-severity: {"normal": 1} -->`;
}
