import { ChartColumn } from "lucide-react";
import { api } from "../../api/client";
import { type Dimension, type Point, useTotals } from "../../api/statistics";
import { seriesColour } from "../../design/agents";
import { Capped } from "../../design/Capped";
import { Card } from "../../design/Card";
import { Choice } from "../../design/fields";
import { Page } from "../../design/Page";
import { Empty, Loaded } from "../../design/states";
import { type Column, Table } from "../../design/Table";
import { type Tab, Tabs, useTab } from "../../design/Tabs";
import { useAddress } from "../../lib/address";
import { DAY, HOUR, MINUTE } from "../../lib/format";
import { Chart } from "./Chart";
import { type Measure, measuresBy } from "./measures";
import "./dashboards.css";

type Breakdown = Tab & { id: Dimension };

const BREAKDOWNS: [Breakdown, ...Breakdown[]] = [
  { id: "all", label: "Overall" },
  { id: "name", label: "By workflow" },
  { id: "agent", label: "By agent" },
  { id: "edge", label: "By edge" },
  { id: "model", label: "By model" },
];
const PERIODS = [
  ["1h", "Last hour"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["1y", "Last year"],
] as const;
const CHARTED = 8;
const MOST_BARS = 36;
const INTERVALS = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY];

function intervalSince(time: string): string {
  const length = Date.now() - Date.parse(time);
  return `${(INTERVALS.find((it) => it * MOST_BARS >= length) ?? 14 * DAY) / 1000}s`;
}

export default function DashboardsPage() {
  const since = useAddress().get("since") ?? "24h";
  const by = useTab("by", BREAKDOWNS).id;
  const overall = api.useQuery("get", "/api/v1/statistics", { params: { query: { since } } });
  return (
    <Page
      title="Dashboards"
      about="Volume, errors, depth, latency, tokens and cost"
      actions={<Choice parameter="since" label="Period" unset="Last 24 hours" options={PERIODS} />}
    >
      <Tabs label="Breakdown" parameter="by" tabs={BREAKDOWNS} />
      <Loaded query={overall}>
        {({ points: [first], since: start }) =>
          first ? (
            // The charts begin where the data does, so that a new server's are not mostly blank.
            <Charts
              key={by}
              by={by}
              since={Date.parse(first.time) > Date.parse(start) ? first.time : start}
            />
          ) : (
            <Card>
              <Empty icon={ChartColumn} title="No workflow started in this period" />
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}

function Charts({ by, since }: { by: Dimension; since: string }) {
  const series = api.useQuery("get", "/api/v1/statistics", {
    params: { query: { by, since, interval: intervalSince(since) } },
  });
  const overall = useTotals("all", since).data?.points[0];
  const totals = useTotals(by, since);
  const measures = measuresBy(by);
  return (
    <Loaded query={totals}>
      {({ points }) => {
        const busiest = points.toSorted((a, b) => b.volume - a.volume);
        const keys = busiest.slice(0, CHARTED).map(({ key }) => key);
        return (
          <Loaded query={series}>
            {(statistics) => (
              <>
                <div className="charts" data-few={measures.length % 4 !== 0 || undefined}>
                  {measures.map((measure) => (
                    <section key={measure.title} className="card chart-card">
                      <h2 className="caption">{measure.title}</h2>
                      {by === "all" && (
                        <strong>{overall ? figure(measure, overall, "Not known") : "–"}</strong>
                      )}
                      <Chart statistics={statistics} keys={keys} measure={measure} />
                    </section>
                  ))}
                </div>
                {by !== "all" && (
                  <Card
                    title={
                      busiest.length > CHARTED
                        ? `Totals: the busiest ${CHARTED} are charted`
                        : "Totals"
                    }
                  >
                    <Capped items={busiest} first={50}>
                      {(shown) => (
                        <Table label="Totals" rows={shown} columns={columns(keys, measures)} />
                      )}
                    </Capped>
                  </Card>
                )}
              </>
            )}
          </Loaded>
        );
      }}
    </Loaded>
  );
}

function figure({ read, format }: Measure, point: Point, unknown = "–"): string {
  const value = read(point);
  return value == null ? unknown : format(value);
}

function columns(keys: string[], measures: Measure[]): Column<Point>[] {
  const name = ({ key }: Point) => (
    <span
      className="agent"
      style={keys.includes(key) ? seriesColour(keys.indexOf(key)) : undefined}
    >
      <span className="swatch" />
      <span className="clip">{key.replace(" -> ", " → ")}</span>
    </span>
  );
  const figures = measures.map((it): Column<Point> => ({
    name: it.title.replace("Handoff latency,", "Latency"),
    kind: "figure",
    cell: (point) => figure(it, point),
  }));
  return [{ name: "Name", kind: "fills", cell: name }, ...figures];
}
