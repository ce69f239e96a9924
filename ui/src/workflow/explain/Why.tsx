import { Link } from "wouter";
import { api, type Schemas } from "../../api/client";
import { Conversation } from "../../content/Conversation";
import { Passage } from "../../content/Passage";
import { Withheld } from "../../content/Withheld";
import { Badge } from "../../design/Badge";
import { Capped } from "../../design/Capped";
import { Section } from "../../design/Card";
import { Fact, Facts, Tokens } from "../../design/Facts";
import { Loaded } from "../../design/states";
import { workflowHref } from "../../lib/address";
import { words } from "../../lib/format";
import { Chain } from "../inspector/Authority";
import { type Step, useModel } from "../model";
import { Place } from "./Place";
import "./explain.css";

/** Why a step was taken, and on whose authority. */
export function Why({ step }: { step: Step }) {
  const { id } = useModel().workflow;
  const query = api.useQuery("get", "/api/v1/workflows/{id}/steps/{step}/reasons", {
    params: { path: { id, step: step.id } },
  });
  return (
    <Loaded query={query}>
      {({ reasoning, asked_by, decisions, principal, chain, drew_on, high_stakes, content }) => (
        <div className="columns wide">
          <div className="stack">
            <Withheld reason={content.withheld} />
            <Section
              title={<>Reasoning {high_stakes && <Badge tone="warning">High stakes</Badge>}</>}
            >
              {reasoning.length === 0 && <p className="muted">None is on record.</p>}
              <Quotations quotations={reasoning} />
            </Section>
            {decisions.map((decision) => (
              <Section
                key={decision.place.step_id}
                title={
                  <>
                    Decision <Place place={decision.place} />
                  </>
                }
              >
                <Facts>
                  <Fact name="Options">
                    {decision.options.length > 0 && <Tokens names={decision.options} />}
                  </Fact>
                  <Fact name="Outcome">{decision.outcome}</Fact>
                  <Fact name="Action">{decision.action}</Fact>
                  <Fact name="Policy">{decision.policy}</Fact>
                </Facts>
              </Section>
            ))}
            {asked_by && <AskedBy request={asked_by} />}
          </div>
          <div className="stack">
            <Section title="Authority">
              <Facts>
                <Fact name="On behalf of" otherwise="Not stated">
                  {principal}
                </Fact>
              </Facts>
              {chain.length > 0 && <Chain ids={chain.slice(-20).map((hop) => hop.id)} />}
            </Section>
            {drew_on.length > 0 && (
              <Section title="What it drew on">
                <Capped items={drew_on} first={5} fromEnd>
                  {(shown, offset) =>
                    shown.map((it, index) => <Influence key={offset + index} influence={it} />)
                  }
                </Capped>
              </Section>
            )}
          </div>
        </div>
      )}
    </Loaded>
  );
}

function Quotations({ quotations }: { quotations: readonly Schemas["Quotation"][] }) {
  return quotations.map(({ text }, index) => (
    <blockquote key={index} className="quotation">
      <Passage text={text} />
    </blockquote>
  ));
}

function AskedBy({ request }: { request: Schemas["Request"] }) {
  const { place, inferred, offered, chosen, content } = request;
  return (
    <Section title="The model call behind it">
      <div className="row">
        <Place place={place} />
        {inferred && (
          <Badge outline="dashed" title="It is the agent's last model call before this step">
            Inferred
          </Badge>
        )}
      </div>
      <Facts>
        <Fact name="Could call">{offered.length > 0 && <Tokens names={offered} />}</Fact>
        <Fact name="Chose">{chosen.length > 0 && <Tokens names={chosen} />}</Fact>
      </Facts>
      {content.input.length > 0 && (
        <details>
          <summary className="small muted">Its full prompt</summary>
          <Conversation messages={content.input} />
        </details>
      )}
    </Section>
  );
}

function Influence({
  influence: { kind, place, text, written },
}: {
  influence: Schemas["Influence"];
}) {
  return (
    <div className="part">
      <div className="row">
        <span className="caption">{words(kind)}</span>
        <Place place={place} />
      </div>
      <Passage text={text} />
      {written.map((writing, index) => (
        <div key={index} className="stack tight small">
          <Link
            className="link"
            href={workflowHref(writing.workflow_id, { step: writing.place.step_id })}
          >
            Written by {writing.place.agent ?? "a step"} in {writing.workflow_name}
          </Link>
          <Quotations quotations={writing.reasoning} />
        </div>
      ))}
    </div>
  );
}
