import {
  ChartGantt,
  Crosshair,
  ListTree,
  Network,
  Radar,
  ShieldAlert,
  StickyNote,
} from "lucide-react";
import { type ComponentType, lazy, Suspense, useMemo } from "react";
import { useParams } from "wouter";
import { useMay } from "../access/session";
import { api, type Schemas } from "../api/client";
import { Reading } from "../content/Passage";
import { Cast } from "../design/agents";
import { SearchBox } from "../design/fields";
import { Page } from "../design/Page";
import { Failure, Loading } from "../design/states";
import { type Tab, Tabs, useTab } from "../design/Tabs";
import { useAddress } from "../lib/address";
import { MINUTE } from "../lib/format";
import { Actions } from "./Actions";
import { StateBadge } from "./badges";
import { Coverage } from "./Coverage";
import { Diagnosis } from "./Diagnosis";
import { Suspects } from "./explain/Suspects";
import { FindingList } from "./FindingList";
import { HeldCalls } from "./HeldCalls";
import { Inspector } from "./inspector/Inspector";
import { Lanes } from "./lanes/Lanes";
import { Model, ModelContext, useModel } from "./model";
import { Notes, useNotes } from "./Notes";
import { useSelection } from "./selection";
import { Totals } from "./Totals";
import { Tree } from "./tree/Tree";
import "./workflow.css";

const AgentGraph = lazy(() => import("./AgentGraph"));

export default function WorkflowPage() {
  const request = { params: { path: useParams<{ id: string }>() } };
  const workflow = api.useQuery("get", "/api/v1/workflows/{id}", request, {
    refetchInterval: ({ state: { data } }) => pollingFor(data),
  });
  const steps = api.useQuery("get", "/api/v1/workflows/{id}/steps", request, {
    refetchInterval: pollingFor(workflow.data),
  });
  const model = useMemo(
    () => workflow.data && steps.data && new Model(workflow.data, steps.data.steps),
    [workflow.data, steps.data],
  );
  if (!model) {
    const error = workflow.error ?? steps.error;
    const retry = () => Promise.all([workflow.refetch(), steps.refetch()]);
    return (
      <Page title="Workflow">{error ? <Failure error={error} retry={retry} /> : <Loading />}</Page>
    );
  }
  const { name, id, state } = model.workflow;
  return (
    <ModelContext value={model}>
      <Cast value={model.cast}>
        <Page
          title={name || id}
          status={<StateBadge state={state} />}
          about={<Totals />}
          actions={<Actions />}
        >
          <Workbench />
        </Page>
      </Cast>
    </ModelContext>
  );
}

/** One that is large, or has gone quiet, is asked for less often. */
function pollingFor(workflow?: Schemas["Workflow"]) {
  if (workflow?.state !== "running" && workflow?.state !== "waiting") return false;
  const isQuiet = Date.now() - Date.parse(workflow.ended_at) > MINUTE;
  return (isQuiet ? 10_000 : 2000) + workflow.span_count;
}

interface View extends Tab {
  component: ComponentType;
  /** Where the inspector goes. */
  inspector?: "below" | "beside";
}

function useViews(): [View, ...View[]] {
  const { findings, cast } = useModel();
  const notes = useNotes().data?.notes.length;
  const lanes: View = {
    id: "lanes",
    label: "Lanes",
    icon: ChartGantt,
    component: Lanes,
    inspector: "below",
  };
  const graph: View = {
    id: "graph",
    label: "Graph",
    icon: Network,
    component: AgentGraph,
    inspector: "below",
  };
  const steps: View = {
    id: "steps",
    label: "Steps",
    icon: ListTree,
    component: Tree,
    inspector: "beside",
  };
  const rest: View[] = [
    {
      id: "findings",
      label: "Findings",
      icon: ShieldAlert,
      count: findings.length,
      component: FindingList,
      inspector: "beside",
    },
    {
      id: "suspects",
      label: "Suspects",
      icon: Crosshair,
      component: Suspects,
      inspector: "beside",
    },
    { id: "coverage", label: "Coverage", icon: Radar, component: Coverage },
    {
      id: "notes",
      label: "Notes",
      icon: StickyNote,
      count: notes,
      component: Notes,
      inspector: "beside",
    },
  ];
  return cast.size > 0 ? [lanes, graph, steps, ...rest] : [steps, lanes, ...rest];
}

function Workbench() {
  const address = useAddress();
  const { finding } = useSelection();
  const may = useMay();
  const views = useViews();
  const { component: Current, inspector } = useTab("view", views);
  const reading = useMemo(() => {
    const followed = address.get("value");
    const marks = [followed ?? finding?.value, finding?.was, finding?.became].filter(
      (it) => it != null,
    );
    return { marks, follow: (value: string) => address.go({ value }) };
  }, [address, finding]);
  return (
    <Reading value={reading}>
      <Diagnosis />
      <HeldCalls />
      <div className="workbench" data-beside={inspector === "beside" || undefined}>
        <section className="card views" aria-label="Views">
          <header className="card-head">
            <Tabs label="Views" parameter="view" tabs={views} />
            {may("see_content") && inspector === "below" && (
              <div className="row push">
                <SearchBox parameter="value" label="Follow a value" />
              </div>
            )}
          </header>
          <Suspense fallback={<Loading />}>
            <Current />
          </Suspense>
        </section>
        {(inspector || address.get("value")) && <Inspector />}
      </div>
    </Reading>
  );
}
