import { Link } from "wouter";
import type { Schemas } from "../../api/client";
import { AuthorityFacts } from "../../control/authority";
import { Route } from "../../design/agents";
import { Section } from "../../design/Card";
import { Fact, Facts, Tokens } from "../../design/Facts";
import { Table } from "../../design/Table";
import { useAddress } from "../../lib/address";
import { type Handoff, useModel } from "../model";
import { select } from "../selection";

const UNSTATED = "Not stated";

const tokens = (names: readonly string[] | null | undefined) => names && <Tokens names={names} />;

/** On whose behalf the receiver acted, and what it was allowed. */
export function Authority({
  handoff,
  inspection,
}: {
  handoff: Handoff;
  inspection: Schemas["Inspection"];
}) {
  return (
    <>
      <div className="columns">
        <Section title="Granted, as reported">
          <Facts>
            <Fact name="Principal" otherwise={UNSTATED}>
              {handoff.principal}
            </Fact>
            <Fact name="Actor chain">
              <Route through={[...handoff.actors, handoff.receiver]} />
            </Fact>
            <Fact name="Scope" otherwise={UNSTATED}>
              {tokens(handoff.scope)}
            </Fact>
            <Fact name="Tools" otherwise={UNSTATED}>
              {tokens(handoff.tools)}
            </Fact>
            <Fact name="Data">{tokens(handoff.data)}</Fact>
          </Facts>
        </Section>
        <Section title="Seen by the control point">
          {handoff.attestation ? (
            <Facts>
              <AuthorityFacts authority={handoff.attestation} />
            </Facts>
          ) : (
            <p className="muted">No credential attests this handoff.</p>
          )}
        </Section>
        <Section title="Used by the receiver">
          <Facts>
            <Fact name="Effective scope" otherwise={UNSTATED}>
              {tokens(inspection.effective_scope)}
            </Fact>
            <Fact name="Tools called">{tokens(inspection.tools_called)}</Fact>
          </Facts>
        </Section>
        <Section title="Contract">
          {inspection.contracts.length === 0 && (
            <p className="muted">The rules set none for this edge.</p>
          )}
          {inspection.contracts.map((terms, index) => (
            <Contract key={index} terms={terms} />
          ))}
        </Section>
      </div>
      <Chain ids={[...inspection.chain, handoff.id]} />
    </>
  );
}

/** The principal and scope at each of some handoffs. */
export function Chain({ ids }: { ids: readonly string[] }) {
  const model = useModel();
  const address = useAddress();
  const unstated = <span className="muted">{UNSTATED}</span>;
  return (
    <div className="card">
      <Table
        label="Authority at each hop"
        rows={ids.flatMap((id) => model.handoffById.get(id) ?? [])}
        columns={[
          {
            name: "Hop",
            cell: (hop) => (
              <Link
                className="covers"
                href={address.with({ ...select.handoff(hop), panel: "authority" })}
              >
                <Route through={[hop.sender, hop.receiver]} />
              </Link>
            ),
          },
          { name: "Principal", cell: (hop) => hop.principal ?? unstated },
          { name: "Scope", cell: (hop) => tokens(hop.scope) ?? unstated },
        ]}
      />
    </div>
  );
}

function Contract({ terms }: { terms: Schemas["ContractTerms"] }) {
  const demands = [
    terms.has_schema && "matches a schema",
    terms.by_reference && "is passed by reference",
    terms.preserve_units && "keeps its units",
    terms.provenance && "has a source for every value",
  ];
  return (
    <Facts>
      <Fact name="Most scope">{tokens(terms.scope)}</Fact>
      <Fact name="Only tools">{tokens(terms.tools)}</Fact>
      <Fact name="Required">{terms.required.length > 0 && tokens(terms.required)}</Fact>
      <Fact name="The payload">{demands.filter(Boolean).join(", ")}</Fact>
    </Facts>
  );
}
