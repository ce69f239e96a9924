const LONGEST_TIDIED = 500_000;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;
const DEEPEST_INDENT = 20;
const SEARCHED = 20_000;

/**
 * The text laid out as JSON, if it is JSON. It works on tokens, because parsing would turn
 * 96000.00 into 96000 and round long ids.
 */
export function tidyJson(text: string): string | undefined {
  if (text.length > LONGEST_TIDIED || !/^\s*[[{]/.test(text)) return undefined;
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  let depth = 0;
  const newline = () => `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  const laidOut = (text.match(JSON_TOKEN) ?? []).map((token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + newline();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return newline() + token;
    }
    if (token === ",") return token + newline();
    if (token === ":") return ": ";
    return token.includes("\\u") ? JSON.stringify(JSON.parse(token)) : token;
  });
  return laidOut.join("");
}

/** A pseudonym, or a run of letters and digits with its inner punctuation. */
const WORD =
  /\[[a-z_]+:[0-9a-f]{12}\]|\\[nrt]|[\p{L}\p{N}]+(?:(?:[-/]|[.,:_](?=\p{N}))[\p{L}\p{N}]+)*/gu;

export interface Piece {
  text: string;
  /** An amount, identifier or date, whose trail can be followed. */
  isValue: boolean;
  marked: boolean;
}

/** So that 96,000 and 96000.00 compare equal. */
const plain = (word: string) => word.toLowerCase().replace(/[.,]0{1,2}$|[.,](?=\d{3})/g, "");

/** Splits text at its values and at the words of the `marks`. */
export function pieces(text: string, marks: readonly string[]): Piece[] {
  const wanted = new Set(marks.flatMap((mark) => mark.match(WORD) ?? []).map(plain));
  const found: Piece[] = [];
  let from = 0;
  const between = (to: number) =>
    found.push({ text: text.slice(from, to), isValue: false, marked: false });
  for (const { 0: word, index } of text.matchAll(WORD)) {
    const isValue = /\p{N}.*\p{N}/u.test(word);
    const marked = wanted.has(plain(word));
    if (!isValue && !marked) continue;
    between(index);
    found.push({ text: word, isValue, marked });
    from = index + word.length;
  }
  between(text.length);
  return found;
}

/** How many of the `marks` the start of a text holds. */
export function mentions(text: string, marks: readonly string[]): number {
  const marked = pieces(text.slice(0, SEARCHED), marks).filter((piece) => piece.marked);
  return new Set(marked.map((piece) => plain(piece.text))).size;
}
