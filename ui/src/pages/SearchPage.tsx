import { Search, SearchX } from "lucide-react";
import { Link } from "wouter";
import { api, type Schemas } from "../api/client";
import { Choice, PeriodChoice, SearchBox } from "../design/fields";
import { Page } from "../design/Page";
import { Empty, Loaded } from "../design/states";
import { When } from "../design/When";
import { useAddress, workflowHref } from "../lib/address";
import "../content/content.css";

const LIMIT = 100;
const ATTRIBUTE = /(?<=^|\s)[\w.]+=\S+/g;
const SIGNALS = [
  ["spans", "Every span"],
  ["logs", "Every log record"],
] as const;

export default function SearchPage() {
  const address = useAddress();
  const text = address.get("q") ?? "";
  const query = {
    q: text.replace(ATTRIBUTE, ""),
    attribute: [...(text.match(ATTRIBUTE) ?? [])],
    signal: address.get<"spans" | "logs">("signal"),
    since: address.get("since"),
    limit: LIMIT,
  };
  const search = api.useQuery("get", "/api/v1/search", { params: { query } }, { enabled: !!text });
  const cut = search.data?.hits.length === LIMIT ? `: the first ${LIMIT} matches` : "";
  return (
    <Page title="Search" about={`Across prompts, outputs, attributes and logs${cut}`}>
      <div className="card">
        <div className="card-head" style={{ paddingInline: 8 }}>
          <SearchBox parameter="q" label="Words, “a phrase” or attribute=value" />
          <Choice
            parameter="signal"
            label="Matches"
            unset="First in each trace"
            options={SIGNALS}
          />
          <PeriodChoice />
        </div>
        {text ? (
          <Loaded query={search}>
            {({ hits }) => (
              <div className="rows">
                {hits.length === 0 && (
                  <Empty icon={SearchX} title="Nothing matches">
                    Words are matched whole, and one record must hold them all.
                  </Empty>
                )}
                {hits.map((hit, index) => (
                  <Hit key={index} hit={hit} />
                ))}
              </div>
            )}
          </Loaded>
        ) : (
          <Empty icon={Search} title="Start from what you know">
            A customer's name, an invoice number, a line from a log, or{" "}
            <code>handoff.task_id=t-103</code>.
          </Empty>
        )}
      </div>
    </Page>
  );
}

function Hit({ hit }: { hit: Schemas["Hit"] }) {
  const { before, text, after } = hit.snippet;
  const body = (
    <>
      <span className="row">
        <strong className="clip">{hit.workflow_name ?? hit.service}</strong>
        <span className="clip small muted grow">
          {hit.name} · {hit.field}
        </span>
        <span className="small muted">
          <When time={hit.time} />
        </span>
      </span>
      <span className="prose mono muted">
        {before}
        <mark>{text}</mark>
        {after}
      </span>
    </>
  );
  if (!hit.workflow_id) return <div className="stack tight">{body}</div>;
  return (
    <Link
      className="stack tight choice"
      href={workflowHref(hit.workflow_id, { view: "steps", step: hit.span_id })}
    >
      {body}
    </Link>
  );
}
