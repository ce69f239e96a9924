import type { ReactNode } from "react";

export function Card(props: { title?: ReactNode; actions?: ReactNode; children: ReactNode }) {
  return (
    <section className="card">
      {props.title && (
        <header className="card-head">
          <h2 className="row">{props.title}</h2>
          <div className="row push">{props.actions}</div>
        </header>
      )}
      {props.children}
    </section>
  );
}

/** A titled part of a card. */
export function Section({ title, children }: { title: ReactNode; children: ReactNode }) {
  return (
    <section className="stack tight">
      <h3 className="caption row">{title}</h3>
      {children}
    </section>
  );
}
