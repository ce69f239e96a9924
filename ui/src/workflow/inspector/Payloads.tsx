import { type ReactNode, use } from "react";
import type { Schemas } from "../../api/client";
import { Diff } from "../../content/Diff";
import { Passage, Reading } from "../../content/Passage";
import { mentions } from "../../content/syntax";
import { Withheld } from "../../content/Withheld";
import { AgentName } from "../../design/agents";
import { Capped } from "../../design/Capped";
import { Fact, Facts } from "../../design/Facts";
import { VerdictBadge } from "../badges";
import { StepLink } from "../steps";

type Excerpts = readonly Schemas["Excerpt"][];

interface PayloadsProps {
  payload: Schemas["Payload"];
  content: Schemas["LegContent"];
  ends: (string | null | undefined)[];
}

/** Produced, sent and received, side by side. */
export function Payloads({ payload, content, ends: [from, to] }: PayloadsProps) {
  const { marks } = use(Reading);
  const sent = content.sent.map(({ text }) => text).join("\n");
  const produced = ranked(content.produced, marks, "");
  const received = ranked(content.received, marks, sent);
  const absent = content.withheld ? "Not available" : "Not captured";
  return (
    <>
      <Withheld reason={content.withheld} />
      <div className="stages">
        <Stage
          title="Produced by"
          agent={from}
          hash={payload.produced_sha256}
          excerpts={produced}
          absent={absent}
        />
        <Stage
          title="Sent by"
          agent={from}
          hash={payload.sent_sha256}
          excerpts={content.sent}
          absent={absent}
        >
          <Check verdict={payload.source} against="produced" from={produced[0]?.text} to={sent} />
        </Stage>
        <Stage
          title="Received by"
          agent={to}
          hash={payload.received_sha256}
          excerpts={received}
          absent={absent}
        >
          <Check verdict={payload.transit} against="sent" from={sent} to={received[0]?.text} />
        </Stage>
      </div>
      {payload.ref && (
        <Facts>
          <Fact name="Passed by reference">
            <code>{payload.ref}</code>
          </Fact>
        </Facts>
      )}
    </>
  );
}

/** First those that hold `echo`, then those that bear most on the finding, then the latest. */
function ranked(excerpts: Excerpts, marks: readonly string[], echo: string): Excerpts {
  const score = (text: string) => mentions(text, marks) + (echo && text.includes(echo) ? 100 : 0);
  const scored = excerpts.toReversed().map((excerpt) => ({ excerpt, score: score(excerpt.text) }));
  return scored.sort((a, b) => b.score - a.score).map(({ excerpt }) => excerpt);
}

interface StageProps {
  title: string;
  agent: string | null | undefined;
  hash: string | null | undefined;
  excerpts: Excerpts;
  absent: string;
  children?: ReactNode;
}

function Stage({ title, agent, hash, excerpts, absent, children }: StageProps) {
  return (
    <section className="stage">
      <h3 className="row">
        <span className="caption">{title}</span>
        <AgentName name={agent} />
      </h3>
      <div className="stack tight">
        {excerpts.length === 0 && <p className="muted">{absent}</p>}
        <Capped items={excerpts} first={1}>
          {(shown) =>
            shown.map(({ step, text }, index) => (
              <div key={index} className="excerpt">
                <Passage text={text} />
                <StepLink id={step} />
              </div>
            ))
          }
        </Capped>
      </div>
      <div className="stage-foot">
        <span className="row small muted">
          SHA-256
          {hash ? (
            <code className="clip hash" title={hash}>
              {hash}
            </code>
          ) : (
            <span>not recorded</span>
          )}
        </span>
        {children}
      </div>
    </section>
  );
}

interface CheckProps {
  verdict: Schemas["Verdict"];
  against: string;
  from?: string;
  to?: string;
}

function Check({ verdict, against, from, to }: CheckProps) {
  return (
    <>
      <span className="row small muted">
        <VerdictBadge verdict={verdict} />
        against what was {against}
      </span>
      {from && to && from !== to && (
        <details open={verdict === "mismatch"}>
          <summary className="small muted">Differences</summary>
          <Diff from={from} to={to} />
        </details>
      )}
    </>
  );
}
