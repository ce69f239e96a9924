import type { ReactNode } from "react";

export function Facts({ children }: { children: ReactNode }) {
  return <dl className="facts">{children}</dl>;
}

/** With no value it shows `otherwise`, or is left out. */
export function Fact(props: { name: string; otherwise?: string; children: ReactNode }) {
  const absent = props.children == null || props.children === false || props.children === "";
  if (absent && !props.otherwise) return null;
  return (
    <>
      <dt>{props.name}</dt>
      <dd className={absent ? "muted" : undefined}>{absent ? props.otherwise : props.children}</dd>
    </>
  );
}

/** Names that a machine reads, such as scopes and tools. */
export function Tokens({ names }: { names: readonly string[] }) {
  return (
    <span className="row wrap">
      {names.length === 0 && <span className="muted">None</span>}
      {names.map((name, index) => (
        <code className="token" key={index}>
          {name}
        </code>
      ))}
    </span>
  );
}
