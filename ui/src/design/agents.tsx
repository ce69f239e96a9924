import { ArrowRight } from "lucide-react";
import { createContext, type CSSProperties, Fragment, use } from "react";

const COLOURS = 8;

export function seriesColour(index: number): CSSProperties {
  return { "--series": `var(--series-${index % COLOURS})` } as CSSProperties;
}

/** The agents of the workflow on the page, by position. Colours mean nothing across workflows. */
export const Cast = createContext<ReadonlyMap<string, number>>(new Map());

export function useAgentColour() {
  const cast = use(Cast);
  return (name: string | null | undefined) => {
    const index = name == null ? undefined : cast.get(name);
    return index === undefined ? undefined : seriesColour(index);
  };
}

/** About how many pixels the longest of some names needs, within limits. */
export function nameWidth(names: Iterable<string>): number {
  const letters = [...names].reduce((most, name) => Math.max(most, name.length), 0);
  return Math.min(300, Math.max(110, 7.4 * letters));
}

export function AgentName({ name }: { name: string | null | undefined }) {
  const colour = useAgentColour()(name);
  if (name == null) return <span className="muted">unknown</span>;
  return (
    <span className="agent" style={colour} title={name}>
      {colour && <span className="swatch" />}
      <span className="clip">{name}</span>
    </span>
  );
}

/** Agents in the order that something passed through them. */
export function Route({ through }: { through: readonly (string | null | undefined)[] }) {
  return (
    <span className={through.length > 2 ? "route wrap" : "route"}>
      {through.map((name, index) => (
        <Fragment key={index}>
          {index > 0 && <ArrowRight role="img" aria-label="to" />}
          <AgentName name={name} />
        </Fragment>
      ))}
    </span>
  );
}
