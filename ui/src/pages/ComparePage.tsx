import { Equal, GitCompareArrows } from "lucide-react";
import { Link } from "wouter";
import { api, type Schemas } from "../api/client";
import { Diff } from "../content/Diff";
import { Badge } from "../design/Badge";
import { Card } from "../design/Card";
import { Fact, Facts } from "../design/Facts";
import { Field } from "../design/fields";
import { Page } from "../design/Page";
import { Empty, Loaded } from "../design/states";
import { KindBadge, worstFirst } from "../findings/kinds";
import { useAddress, workflowHref } from "../lib/address";
import { between, compact, dateTime, plural } from "../lib/format";
import { StepIcon } from "../workflow/steps";

const WHAT: Record<Schemas["Differing"], string> = {
  path: "They take different steps",
  model: "The model differs",
  input: "The input differs",
  output: "The output differs",
  outcome: "The outcome differs",
};

export default function ComparePage() {
  const address = useAddress();
  const [left, right] = [address.get("left"), address.get("right")];
  return (
    <Page title="Compare" about="Two workflows, and where they first part">
      <div className="grid-2">
        <Chosen side="left" label="First workflow" />
        <Chosen side="right" label="Second workflow" />
      </div>
      {left && right ? (
        <Differences left={left} right={right} />
      ) : (
        <Card>
          <Empty icon={GitCompareArrows} title="Choose two workflows">
            A run that went wrong and one that went right make the most telling pair.
          </Empty>
        </Card>
      )}
    </Page>
  );
}

function Chosen({ side, label }: { side: string; label: string }) {
  const address = useAddress();
  const id = address.get(side);
  const recent =
    api.useQuery("get", "/api/v1/workflows", { params: { query: { limit: 200 } } }).data
      ?.workflows ?? [];
  const workflow = api.useQuery(
    "get",
    "/api/v1/workflows/{id}",
    { params: { path: { id: id ?? "" } } },
    { enabled: !!id },
  ).data;
  const options =
    workflow && !recent.some((it) => it.id === workflow.id) ? [workflow, ...recent] : recent;
  const worst = worstFirst(workflow?.findings ?? []).slice(0, 2);
  return (
    <div className="card stack padded">
      <Field label={label}>
        <select
          className="input"
          value={workflow?.id ?? ""}
          onChange={(event) => address.go({ [side]: event.target.value })}
        >
          <option value="">Choose…</option>
          {options.map(({ id, name, started_at }) => (
            <option key={id} value={id}>
              {name || id} · {dateTime(started_at)}
            </option>
          ))}
        </select>
      </Field>
      {workflow && (
        <Facts>
          <Fact name="Findings" otherwise="None">
            {worst.length > 0 && (
              <span className="row wrap">
                {worst.map((it) => (
                  <KindBadge key={it.id} {...it} />
                ))}
              </span>
            )}
          </Fact>
          <Fact name="Size">
            {plural(workflow.handoffs.length, "handoff")},{" "}
            {between(workflow.started_at, workflow.ended_at)},{" "}
            {compact(workflow.usage.input_tokens + workflow.usage.output_tokens)} tokens
          </Fact>
        </Facts>
      )}
    </div>
  );
}

function Differences({ left, right }: { left: string; right: string }) {
  const query = api.useQuery("get", "/api/v1/workflows/{id}/comparison", {
    params: { path: { id: left }, query: { with: right } },
  });
  return (
    <Loaded query={query}>
      {({ alike, differences }) => (
        <Card
          title={
            differences.length > 0 &&
            (alike > 0 ? `Differences, after ${plural(alike, "step")} alike` : "Differences")
          }
        >
          {differences.length === 0 && <Empty icon={Equal} title="No difference was found" />}
          <ol className="rows">
            {differences.map((difference, index) => (
              <li key={index} className="stack tight">
                <div className="row">
                  <strong>{WHAT[difference.what]}</strong>
                  {index === 0 && <Badge tone="warning">They first part here</Badge>}
                </div>
                <div className="grid-2">
                  <Side
                    workflow={left}
                    side={difference.left}
                    other={difference.right}
                    only="removed"
                  />
                  <Side
                    workflow={right}
                    side={difference.right}
                    other={difference.left}
                    only="added"
                  />
                </div>
              </li>
            ))}
          </ol>
        </Card>
      )}
    </Loaded>
  );
}

interface SideProps {
  workflow: string;
  side?: Schemas["Side"] | null;
  other?: Schemas["Side"] | null;
  only: "removed" | "added";
}

function Side({ workflow, side, other, only }: SideProps) {
  if (!side) return <div className="part muted">This workflow has ended.</div>;
  const { place, excerpt } = side;
  const [own, others] = [excerpt ?? "", other?.excerpt ?? ""];
  return (
    <div className="part" style={{ alignContent: "start" }}>
      <Link className="step-link" href={workflowHref(workflow, { step: place.step_id })}>
        <strong>{place.agent}</strong>
        <StepIcon kind={place.kind} />
        <span className="clip">{place.name}</span>
      </Link>
      {own &&
        (only === "removed" ? (
          <Diff from={own} to={others} only={only} />
        ) : (
          <Diff from={others} to={own} only={only} />
        ))}
    </div>
  );
}
