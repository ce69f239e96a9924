import { Footprints, SearchX, X } from "lucide-react";
import { api, type Schemas } from "../../api/client";
import { Phrase } from "../../content/Passage";
import { AgentName, Route, useAgentColour } from "../../design/agents";
import { Badge } from "../../design/Badge";
import { IconButton } from "../../design/buttons";
import { Capped } from "../../design/Capped";
import { Section } from "../../design/Card";
import { Empty, Loaded, Notice } from "../../design/states";
import { useAddress } from "../../lib/address";
import { FindingsHere } from "../inspector/FindingsHere";
import { useModel } from "../model";
import { StepLink } from "../steps";
import { Place } from "./Place";
import "./explain.css";

const HOW: Record<Schemas["How"], string> = {
  instructed: "was instructed in",
  told: "was told it in",
  returned: "got it from",
  reasoned: "reasoned on it in",
  stated: "stated it in",
  used: "used it in",
  handed_on: "handed it on in",
};

/** Where a value came from, what was said of it on the way, and what it reached. */
export function Trail({ value }: { value: string }) {
  const model = useModel();
  const address = useAddress();
  const query = api.useQuery("get", "/api/v1/workflows/{id}/trail", {
    params: { path: { id: model.workflow.id }, query: { value } },
  });
  return (
    <>
      <header className="card-head">
        <h2 className="row">
          <Footprints />
          <span className="clip">Trail of {value}</span>
        </h2>
        <span className="small grow">
          <Route through={query.data?.agents.slice(0, 8) ?? []} />
        </span>
        <IconButton icon={X} label="Close the trail" onClick={() => address.go({ value: null })} />
      </header>
      <Loaded query={query}>
        {({ appearances, actions, findings, truncated }) =>
          appearances.length === 0 ? (
            <Empty icon={SearchX} title="No captured content holds this value" />
          ) : (
            <div className="stack padded">
              <Capped items={appearances} first={30}>
                {(shown) => (
                  <ol className="trail">
                    {shown.map((appearance, index) => (
                      <Appearance
                        key={index}
                        appearance={appearance}
                        source={appearances.slice(0, index).find(isQualified)}
                      />
                    ))}
                  </ol>
                )}
              </Capped>
              {truncated && <Notice>It appears more often than is listed.</Notice>}
              {actions.length > 0 && (
                <Section title="Actions that it reached">
                  {actions.map(({ place, direct, high_stakes }) => (
                    <div key={place.step_id} className="row">
                      <Place place={place} />
                      {high_stakes && <Badge tone="warning">High stakes</Badge>}
                      <span className="small muted">
                        {direct ? "as an argument" : "by an agent that had it"}
                      </span>
                    </div>
                  ))}
                </Section>
              )}
              <FindingsHere
                findings={model.findings.filter(({ id }) => findings.some((it) => it.id === id))}
              />
            </div>
          )
        }
      </Loaded>
    </>
  );
}

const isQualified = ({ qualifiers, converted }: Schemas["Appearance"]) =>
  qualifiers.length > 0 && !converted;

/** `source` is the first earlier appearance that said what the value is. */
function Appearance({
  appearance,
  source,
}: {
  appearance: Schemas["Appearance"];
  source?: Schemas["Appearance"];
}) {
  const { place, how, qualifiers, converted, excerpt, seen_by } = appearance;
  const colour = useAgentColour()(place.agent);
  const stated = converted ? [] : (source?.qualifiers ?? []);
  return (
    <li style={colour}>
      <div>
        <span className="row">
          <AgentName name={place.agent} />
        </span>
        <span className="row small muted" style={{ gap: 5 }}>
          <span style={{ flex: "none" }}>{HOW[how]}</span>
          <StepLink id={place.step_id} />
        </span>
      </div>
      <p className="prose">
        <Phrase text={excerpt} />
        {seen_by.length > 0 && (
          <span className="small muted trail-seen">Seen by {seen_by.join(", ")}</span>
        )}
      </p>
      <div className="row wrap trail-qualifiers">
        {stated
          .filter((it) => !qualifiers.includes(it))
          .map((it) => (
            <Badge key={it} outline="dotted" title="Said of it earlier, and not here">
              not said: {it}
            </Badge>
          ))}
        {qualifiers.map((it) => (
          <Badge key={it} tone={stated.length > 0 && !stated.includes(it) ? "warning" : "info"}>
            {it}
          </Badge>
        ))}
        {converted && <Badge tone="good">converted</Badge>}
      </div>
    </li>
  );
}
