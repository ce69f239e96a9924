import { Keyboard } from "lucide-react";
import { useRef, useState } from "react";
import { useLocation } from "wouter";
import { IconButton } from "../design/buttons";
import { Dialog } from "../design/Dialog";
import { useKeys } from "../lib/useKeys";

const ON_PAGES = [
  ["Search this page", "/"],
  ["Next finding", "n"],
  ["Previous finding", "p"],
  ["Next handoff", "j"],
  ["Previous handoff", "k"],
  ["Move among steps", "↑ ↓"],
  ["Fold or unfold a step", "← →"],
  ["This list", "?"],
] as const;

/** The keys that work on every page, and the list of them all. */
export function Shortcuts({ links }: { links: { path: string; label: string; key: string }[] }) {
  const [, navigate] = useLocation();
  const [open, setOpen] = useState(false);
  const previous = useRef("");
  useKeys((event) => {
    const target = previous.current === "g" && links.find((link) => link.key === event.key);
    previous.current = event.key;
    if (target) navigate(target.path);
    else if (event.key === "?") setOpen(true);
    else if (event.key === "/") document.querySelector<HTMLElement>("main [type=search]")?.focus();
    else return;
    event.preventDefault();
  });
  const list = (shortcuts: readonly (readonly [string, string])[]) => (
    <ul className="stack tight">
      {shortcuts.map(([label, keys]) => (
        <li key={label} className="row">
          <span className="grow">{label}</span>
          {keys.split(" ").map((key) => (
            <kbd key={key}>{key}</kbd>
          ))}
        </li>
      ))}
    </ul>
  );
  return (
    <>
      <IconButton icon={Keyboard} label="Keyboard shortcuts" onClick={() => setOpen(true)} />
      {open && (
        <Dialog title="Keyboard shortcuts" onClose={() => setOpen(false)}>
          <div className="row" style={{ alignItems: "start", gap: 40 }}>
            <div className="grow">{list(links.map(({ label, key }) => [label, `g ${key}`]))}</div>
            <div className="grow">{list(ON_PAGES)}</div>
          </div>
        </Dialog>
      )}
    </>
  );
}
