import type { Schemas } from "../../api/client";
import { Badge } from "../../design/Badge";
import { Section } from "../../design/Card";
import { Fact, Facts } from "../../design/Facts";
import { between, count, dateTime, duration } from "../../lib/format";
import { StateBadge } from "../badges";
import { type Handoff, useModel } from "../model";
import { StepLink } from "../steps";

/** What became of the task that was handed over. */
export function Task({
  handoff,
  inspection,
}: {
  handoff: Handoff;
  inspection: Schemas["Inspection"];
}) {
  const model = useModel();
  const { sent_at, received_at } = handoff;
  const { schema_valid, payload_size, states, retries } = inspection;
  return (
    <div className="columns">
      <Section title="Task">
        <Facts>
          <Fact name="Id">{handoff.task_id && <code>{handoff.task_id}</code>}</Fact>
          <Fact name="Context">{handoff.context_id && <code>{handoff.context_id}</code>}</Fact>
          <Fact name="Depth">{handoff.depth}</Fact>
          <Fact name="Sent">{sent_at && dateTime(sent_at)}</Fact>
          <Fact name="Received" otherwise="No record of it">
            {received_at &&
              (sent_at ? `${between(sent_at, received_at)} later` : dateTime(received_at))}
          </Fact>
          <Fact name="Size">{payload_size != null && `${count(payload_size)} bytes`}</Fact>
          <Fact name="Receiver's schema check">
            {schema_valid != null && (schema_valid ? "Passed" : "Failed")}
          </Fact>
          <Fact name="Read from">
            <StepLink id={inspection.step} />
          </Fact>
        </Facts>
      </Section>
      <Section title="States and retries">
        <Facts>
          {states.map(({ state, time }, index) => (
            <Fact key={index} name={`At ${duration(model.offset(time))}`}>
              <StateBadge state={state} />
            </Fact>
          ))}
          <Fact name="Now">
            <StateBadge state={handoff.state} />
          </Fact>
          <Fact name="Retries">
            <span className="row wrap">
              {handoff.retries}
              {retries.map((id) => (
                <StepLink key={id} id={id} />
              ))}
            </span>
          </Fact>
        </Facts>
      </Section>
      <Section title="Decisions">
        {handoff.decisions.length === 0 && <p className="muted">None was recorded at this hop.</p>}
        {handoff.decisions.map((id) => {
          const decision = model.step(id)?.decision;
          return (
            <div key={id}>
              <span className="row">
                <StepLink id={id} />
                {decision?.outcome && <Badge>{decision.outcome}</Badge>}
              </span>
              <p className="prose">{decision?.reasoning ?? decision?.ruling?.reason}</p>
            </div>
          );
        })}
      </Section>
    </div>
  );
}
