import { ChevronLeft, ChevronRight, CircleCheck, CircleX } from "lucide-react";
import { Link } from "wouter";
import { Phrase } from "../content/Passage";
import { IconButton } from "../design/buttons";
import { KINDS, SEVERITY_ICONS, Where } from "../findings/kinds";
import { useAddress } from "../lib/address";
import { count, plural } from "../lib/format";
import { useKeys } from "../lib/useKeys";
import { type Finding, useModel } from "./model";
import { select, useSelection } from "./selection";

/** What is wrong with the workflow, in a sentence. */
export function Diagnosis() {
  const { finding } = useSelection();
  return finding ? <Stated finding={finding} /> : <NothingFound />;
}

function Stated({ finding }: { finding: Finding }) {
  const { findings } = useModel();
  const address = useAddress();
  const position = findings.indexOf(finding);
  const move = (by: number) => {
    const next = findings.at((position + by) % findings.length);
    if (next) address.go(select.finding(next));
  };
  useKeys(({ key }) => {
    if (key === "n") move(1);
    if (key === "p") move(-1);
  });
  const Icon = SEVERITY_ICONS[finding.severity];
  return (
    <section className="diagnosis" data-tone={finding.severity} aria-label="Diagnosis">
      <Icon role="img" aria-label={finding.severity} />
      <div className="grow">
        <div className="row wrap">
          <h2 className="toned">{KINDS[finding.kind]}</h2>
          <Link className="row" href={address.with(select.finding(finding))}>
            <Where {...finding} />
            {finding.leg === "result" && <span className="muted">in the answer</span>}
          </Link>
        </div>
        <p className="prose" aria-live="polite">
          <Phrase text={finding.message} />
        </p>
      </div>
      {findings.length > 1 && (
        <div className="pager small muted">
          <IconButton icon={ChevronLeft} label="Previous finding" onClick={() => move(-1)} />
          {count(position + 1)} of {count(findings.length)}
          <IconButton icon={ChevronRight} label="Next finding" onClick={() => move(1)} />
        </div>
      )}
    </section>
  );
}

function NothingFound() {
  const { unverified, state, error_count: failed } = useModel().workflow;
  const address = useAddress();
  const skipped = new Set(unverified.map(({ check }) => check)).size;
  return (
    <section
      className="diagnosis"
      data-tone={failed ? "warning" : skipped ? "neutral" : "good"}
      aria-label="Diagnosis"
    >
      {failed ? <CircleX /> : <CircleCheck />}
      <div className="row wrap grow">
        <h2>{state === "running" ? "No findings so far" : "No findings"}</h2>
        {failed > 0 && (
          <Link className="link" href={address.with({ view: "suspects" })}>
            {plural(failed, "step")} failed
          </Link>
        )}
        {skipped > 0 && (
          <Link className="link" href={address.with({ view: "coverage" })}>
            {plural(skipped, "check")} could not be made
          </Link>
        )}
      </div>
    </section>
  );
}
