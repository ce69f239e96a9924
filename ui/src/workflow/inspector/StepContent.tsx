import type { Schemas } from "../../api/client";
import { Conversation, Parts } from "../../content/Conversation";
import { Passage } from "../../content/Passage";
import { Withheld } from "../../content/Withheld";
import { AuthorityFacts } from "../../control/authority";
import { Section } from "../../design/Card";
import { Fact, Facts } from "../../design/Facts";
import { Notice } from "../../design/states";

/** What the input and the output of each kind of step are called. */
const SIDES: Partial<Record<Schemas["StepKind"], [string, string]>> = {
  agent: ["Task", "Answer"],
  model_call: ["Prompt", "Reply"],
  retrieval: ["Query", "Found"],
  memory_read: ["Query", "Found"],
  memory_write: ["Written", "Result"],
  handoff: ["Payload", "Result"],
  decision: ["Input", "Reasoning"],
  log: ["Input", "Body"],
};

export function StepContent({ detail }: { detail: Schemas["StepDetail"] }) {
  const { input, output, withheld, incomplete } = detail.content;
  const { decision, kind, error } = detail;
  const ruling = decision?.ruling;
  const [asked, answered] = SIDES[kind] ?? ["Input", "Output"];
  const side = (title: string, messages: Schemas["Message"][]) =>
    messages.length > 0 && (
      <Section title={title}>
        {kind === "model_call" ? (
          <Conversation messages={messages} />
        ) : (
          <Parts parts={messages.flatMap((it) => it.parts)} />
        )}
      </Section>
    );
  return (
    <>
      {error && (
        <Notice tone="error">
          <Passage text={error} />
        </Notice>
      )}
      {decision && (
        <Facts>
          <Fact name="Outcome">{decision.outcome}</Fact>
          <Fact name="Action">{decision.action}</Fact>
          <Fact name="Policy">{decision.policy}</Fact>
          <Fact name="High stakes">{decision.high_stakes && "Yes"}</Fact>
          {ruling && (
            <>
              <Fact name="Decided by">The control point</Fact>
              <Fact name="Why">{ruling.reason}</Fact>
              <Fact name="Not enforced">{ruling.would_be}</Fact>
              <Fact name="Answered by">{ruling.approver}</Fact>
              <AuthorityFacts authority={ruling.authority} />
              <Fact name="Arguments">{decision.input && <code>{decision.input}</code>}</Fact>
            </>
          )}
        </Facts>
      )}
      <Withheld reason={withheld} />
      {incomplete && <Notice>The sender cut some of this short.</Notice>}
      {input.length + output.length === 0 && !withheld && !ruling && (
        <p className="muted">No content was captured for this step.</p>
      )}
      <div className="columns wide">
        {side(asked, input)}
        {side(answered, output)}
      </div>
    </>
  );
}
