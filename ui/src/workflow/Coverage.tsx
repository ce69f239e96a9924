import { Check, Minus } from "lucide-react";
import { api, type Schemas } from "../api/client";
import { Route } from "../design/agents";
import { Capped } from "../design/Capped";
import { Section } from "../design/Card";
import { Fact, Facts } from "../design/Facts";
import { Loaded } from "../design/states";
import { type Column, Table } from "../design/Table";
import { KINDS } from "../findings/kinds";
import { plural, words } from "../lib/format";
import { useModel } from "./model";

const ASPECTS: Schemas["Aspect"][] = ["context", "content", "hashes", "scope", "reasoning"];

const COLUMNS: Column<Schemas["HopCoverage"]>[] = [
  { name: "Handoff", kind: "fills", cell: (hop) => <Route through={[hop.sender, hop.receiver]} /> },
  ...ASPECTS.map((aspect) => ({
    name: words(aspect),
    cell: ({ has }: Schemas["HopCoverage"]) =>
      has.includes(aspect) ? (
        <Check className="toned" data-tone="good" role="img" aria-label="Present" />
      ) : (
        <Minus className="muted" role="img" aria-label="Missing" />
      ),
  })),
];

/** What the telemetry can and cannot show. */
export function Coverage() {
  const { id, unverified } = useModel().workflow;
  const query = api.useQuery("get", "/api/v1/workflows/{id}/instrumentation", {
    params: { path: { id } },
  });
  return (
    <Loaded query={query}>
      {({ hops, advice }) => (
        <div className="rows">
          {hops.length > 0 && (
            <div style={{ padding: 0 }}>
              <Capped items={hops} first={20}>
                {(shown) => (
                  <Table label="What each handoff records" columns={COLUMNS} rows={shown} />
                )}
              </Capped>
            </div>
          )}
          <Section title="Checks that could not be made">
            {unverified.length === 0 && <p>None: every check had the data that it needs.</p>}
            <Facts>
              {unverified.map(({ check, reason }, index) => (
                <Fact key={index} name={KINDS[check]}>
                  {reason}
                </Fact>
              ))}
            </Facts>
          </Section>
          {advice.length > 0 && (
            <Section title="How to record what is missing">
              <Facts>
                {advice.map(({ adds, hops, change }, index) => (
                  <Fact key={index} name={`${words(adds)}, on ${plural(hops, "handoff")}`}>
                    {change}
                  </Fact>
                ))}
              </Facts>
            </Section>
          )}
        </div>
      )}
    </Loaded>
  );
}
