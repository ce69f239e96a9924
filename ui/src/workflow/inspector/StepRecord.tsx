import type { Schemas } from "../../api/client";
import { Passage } from "../../content/Passage";
import { Capped } from "../../design/Capped";
import { Section } from "../../design/Card";
import { Fact, Facts } from "../../design/Facts";
import { duration } from "../../lib/format";

/** A step's span or log record as it was received. */
export function StepRecord({ detail }: { detail: Schemas["StepDetail"] }) {
  return (
    <>
      <Facts>
        <Fact name="Service">{detail.service}</Fact>
        <Fact name="Trace">{detail.trace_id && <code>{detail.trace_id}</code>}</Fact>
        <Fact name="Span">{detail.span_id && <code>{detail.span_id}</code>}</Fact>
        <Fact name="Started">
          <code>{detail.started_at}</code>
        </Fact>
        <Fact name="Ended">{detail.ended_at && <code>{detail.ended_at}</code>}</Fact>
        <Fact name="Clock">
          {detail.skew_ms > 0 && `Behind by at least ${duration(detail.skew_ms)}`}
        </Fact>
      </Facts>
      <Section title="Attributes">
        {detail.attributes.length === 0 && <p className="muted">None</p>}
        <Capped items={detail.attributes} first={50}>
          {(shown) => (
            <div className="attributes">
              <Facts>
                {shown.map(({ key, value }, index) => (
                  <Fact key={index} name={key}>
                    <Passage text={value} />
                  </Fact>
                ))}
              </Facts>
            </div>
          )}
        </Capped>
      </Section>
    </>
  );
}
