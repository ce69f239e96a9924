import { diffWordsWithSpace } from "diff";
import { useMemo } from "react";
import { Notice } from "../design/states";
import { tidyJson } from "./syntax";
import "./content.css";

const LONGEST = 50_000;
const MOST_EDITS = 2000;

interface DiffProps {
  from: string;
  to: string;
  /** Shows one of the two texts, with its own words marked. */
  only?: "removed" | "added";
}

/** One text turning into another, word by word. */
export function Diff({ from, to, only }: DiffProps) {
  const changes = useMemo(() => {
    if (from.length + to.length > LONGEST) return undefined;
    const tidy = (text: string) => tidyJson(text) ?? text;
    return diffWordsWithSpace(tidy(from), tidy(to), { maxEditLength: MOST_EDITS });
  }, [from, to]);
  if (!changes) return <Notice>The two differ, by too much to compare word by word.</Notice>;
  return (
    <div className="passage-text mono">
      {changes.map(({ value, added, removed }, index) => {
        if (only) {
          if (!added && !removed) return value;
          return added === (only === "added") && <mark key={index}>{value}</mark>;
        }
        if (added) return <ins key={index}>{value}</ins>;
        return removed ? <del key={index}>{value}</del> : value;
      })}
    </div>
  );
}
