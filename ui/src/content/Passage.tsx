import { createContext, memo, use, useMemo, useState } from "react";
import { count } from "../lib/format";
import { save } from "../lib/save";
import { pieces, tidyJson } from "./syntax";
import "./content.css";

const FIRST_SHOWN = 1500;
const SHOWN_AT_ONCE = 20_000;

interface Reading {
  /** Values and words to highlight. */
  marks: readonly string[];
  /** Called with a value that the reader clicks. */
  follow?: (value: string) => void;
}

export const Reading = createContext<Reading>({ marks: [] });

/** Short text from telemetry, with its values clickable. */
export const Phrase = memo(function Phrase({ text }: { text: string }) {
  const { marks, follow } = use(Reading);
  return pieces(text, marks).map(({ text, isValue, marked }, index) => {
    const shown = marked ? <mark key={index}>{text}</mark> : text;
    if (!isValue || !follow) return shown;
    // Out of the tab order, as there can be hundreds: the keyboard has the trail's search box.
    return (
      <button
        key={index}
        className="value"
        tabIndex={-1}
        title="Follow this value"
        onClick={() => follow(text)}
      >
        {shown}
      </button>
    );
  });
});

/** Text from telemetry, of any length. It is never read as markup. */
export function Passage({ text }: { text: string }) {
  const json = useMemo(() => tidyJson(text), [text]);
  const whole = json ?? text;
  const [ends, setEnds] = useState([FIRST_SHOWN]);
  const end = ends.at(-1) ?? 0;
  return (
    <div className="passage">
      <div className={json ? "passage-text mono" : "passage-text"}>
        {ends.map((to, index) => (
          <Phrase key={index} text={whole.slice(ends[index - 1] ?? 0, to)} />
        ))}
      </div>
      {end < whole.length && (
        <div className="row wrap small muted">
          <button
            className="button compact"
            onClick={() => setEnds([...ends, end + SHOWN_AT_ONCE])}
          >
            Show more
          </button>
          {whole.length > SHOWN_AT_ONCE && (
            <button className="button compact" onClick={() => save("content.txt", text)}>
              Download all
            </button>
          )}
          {count(whole.length - end)} more characters
        </div>
      )}
    </div>
  );
}
