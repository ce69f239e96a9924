import type { Schemas } from "../../api/client";
import { Parts } from "../../content/Conversation";
import { Badge } from "../../design/Badge";
import { Section } from "../../design/Card";

const ENDINGS: Partial<Record<Schemas["Ending"], string>> = {
  not_in_record: "It stopped at a tool call that the record has no answer to.",
  cut_short: "The reply ran into the limit on tokens.",
  too_many_calls: "It was stopped after too many calls.",
};

function partsOf({ reasoning, text, calls = [] }: Schemas["Turn"]): Schemas["Part"][] {
  const parts: Schemas["Part"][] = [
    { kind: "reasoning", text: reasoning ?? "" },
    { kind: "text", text: text ?? "" },
    ...calls.map((call) => ({
      kind: "tool_call" as const,
      tool: call.tool,
      text: JSON.stringify(call.arguments ?? {}),
    })),
  ];
  return parts.filter((part) => part.text);
}

/** The recorded reply, with each new one beside it. */
export function ReplayRuns({
  original,
  report,
}: {
  original: Schemas["Turn"][];
  report?: Schemas["ReplayReport"];
}) {
  return (
    <div className="grid-2">
      <Section title="Original">
        <Parts parts={(report?.original ?? original).flatMap(partsOf)} />
      </Section>
      <div className="stack" aria-live="polite">
        {!report && (
          <Section title="Replayed">
            <p className="muted">Not run yet.</p>
          </Section>
        )}
        {report?.runs.map((run, index) => (
          <Section key={index} title={`Run ${index + 1}, on ${report.model}`}>
            <Parts parts={run.replies.flatMap(partsOf)} />
            <div className="row wrap">
              {Object.entries({
                tools: run.same_tools,
                arguments: run.same_arguments,
                text: run.same_text,
              }).map(([what, same]) => (
                <Badge key={what} tone={same ? "neutral" : "info"}>
                  {same ? "Same" : "Different"} {what}
                </Badge>
              ))}
            </div>
            {ENDINGS[run.ended] && <p className="small muted">{ENDINGS[run.ended]}</p>}
          </Section>
        ))}
      </div>
    </div>
  );
}
