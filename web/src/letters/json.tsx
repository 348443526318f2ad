/** Lays JSON out by its tokens. Parsing and printing it would round large numbers and drop repeated keys. */

import type { ComponentChild } from "preact";

const TOKEN = /"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
const LONGEST = 100_000;
const DEEPEST_INDENT = 30;

/** null if the text is no JSON object or array, or is too long to lay out quickly. */
export function laidOut(text: string): ComponentChild[] | null {
  if (text.length > LONGEST || !/^\s*[{[]/.test(text) || !isJson(text)) return null;
  let depth = 0;
  const newLine = (step: number) => {
    depth += step;
    return `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  };
  return (text.match(TOKEN) ?? []).map((token, index, tokens) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    if (token === ",") return token + newLine(0);
    if (token === ":") return ": ";
    const kind = tokens[index + 1] === ":" ? "key" : token.startsWith('"') ? "string" : "literal";
    return (
      <span key={index} class={kind}>
        {token}
      </span>
    );
  });
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
