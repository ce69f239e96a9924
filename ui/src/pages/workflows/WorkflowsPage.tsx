import { SearchX, X } from "lucide-react";
import { lazy } from "react";
import { api, paged, type Schemas } from "../../api/client";
import { NextPage } from "../../design/buttons";
import { Choice, PeriodChoice, SearchBox } from "../../design/fields";
import { Page } from "../../design/Page";
import { Empty, Loaded } from "../../design/states";
import { KINDS } from "../../findings/kinds";
import { useAddress } from "../../lib/address";
import { plural, words } from "../../lib/format";
import { Attention } from "./Attention";
import { MoreFilters } from "./MoreFilters";
import { WorkflowTable } from "./WorkflowTable";

const ConnectPage = lazy(() => import("../connect/ConnectPage"));

const STATES: Schemas["State"][] = ["running", "waiting", "completed", "failed", "incomplete"];
/** Filters without a control of their own in the bar. */
const OTHER_FILTERS = ["name", "principal", "session", "task", "environment", "until"] as const;
const FILTERS = ["q", "agent", "finding", "state", "since", ...OTHER_FILTERS];

export function WorkflowsPage() {
  const stats = api.useQuery("get", "/api/v1/stats", undefined, {
    refetchInterval: ({ state }) => (state.data?.workflows === 0 ? 1000 : 5000),
  });
  return (
    <Loaded query={stats}>
      {({ workflows, spans }) =>
        workflows === 0 ? (
          <ConnectPage />
        ) : (
          <Page
            title="Workflows"
            about={`${plural(workflows, "workflow")} from ${plural(spans, "span")}`}
          >
            <Listing />
          </Page>
        )
      }
    </Loaded>
  );
}

function Listing() {
  const address = useAddress();
  const query = Object.fromEntries(FILTERS.map((name) => [name, address.get(name)]));
  const filtered = Object.values(query).some(Boolean);
  const list = api.useInfiniteQuery(
    "get",
    "/api/v1/workflows",
    { params: { query } },
    // A search is costly and audited, so it is not repeated unasked.
    { ...paged, refetchInterval: query.q ? false : 5000 },
  );
  const agents = api.useQuery("get", "/api/v1/agents").data?.agents ?? [];
  const clear = (
    <button
      className="button"
      onClick={() => address.go(Object.fromEntries(FILTERS.map((it) => [it, null])))}
    >
      Clear filters
    </button>
  );
  return (
    <>
      {!filtered && <Attention />}
      <section className="card" aria-label="Workflows">
        <div className="card-head" style={{ paddingInline: 8 }}>
          <SearchBox parameter="q" label="Search prompts, outputs and logs" />
          {OTHER_FILTERS.filter((name) => query[name]).map((name) => (
            <button
              key={name}
              className="button"
              aria-pressed
              onClick={() => address.go({ [name]: null })}
            >
              <span className="clip" style={{ maxWidth: 220 }}>
                {words(name)}: {query[name]}
              </span>
              <X />
            </button>
          ))}
          <Choice
            parameter="agent"
            label="Agent"
            unset="Any agent"
            options={agents.map(({ name }) => [name, name])}
          />
          <Choice
            parameter="finding"
            label="Finding"
            unset="Any finding"
            options={Object.entries(KINDS)}
          />
          <Choice
            parameter="state"
            label="State"
            unset="Any state"
            options={STATES.map((it) => [it, words(it)])}
          />
          <PeriodChoice />
          <MoreFilters names={OTHER_FILTERS} />
        </div>
        <Loaded query={list}>
          {({ pages }) => {
            const workflows = pages.flatMap((page) => page.workflows);
            if (workflows.length > 0) return <WorkflowTable workflows={workflows} />;
            return <Empty icon={SearchX} title="No workflow matches" action={clear} />;
          }}
        </Loaded>
        <NextPage query={list} />
      </section>
    </>
  );
}
