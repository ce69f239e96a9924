import { Link } from "wouter";
import { Capped } from "../../design/Capped";
import { Section } from "../../design/Card";
import { SeverityIcon } from "../../findings/kinds";
import { useAddress } from "../../lib/address";
import type { Finding } from "../model";
import { select, useSelection } from "../selection";

/** The findings on a handoff or step, but for the one stated at the top of the page. */
export function FindingsHere({ findings }: { findings: readonly Finding[] }) {
  const address = useAddress();
  const stated = useSelection().finding;
  const others = findings.filter((finding) => finding !== stated);
  if (others.length === 0) return null;
  return (
    <Section title={others.length < findings.length ? "Also found here" : "Found here"}>
      <Capped items={others} first={5}>
        {(shown) =>
          shown.map((finding) => (
            <Link
              key={finding.id}
              className="row prose"
              href={address.with(select.finding(finding))}
            >
              <SeverityIcon {...finding} />
              {finding.message}
            </Link>
          ))
        }
      </Capped>
    </Section>
  );
}
