import { useMutation } from "@tanstack/react-query";
import { Play } from "lucide-react";
import { useState } from "react";
import { api, http } from "../../api/client";
import { Card } from "../../design/Card";
import { Download } from "../../design/Download";
import { Page } from "../../design/Page";
import { Loaded, Loading, Refusal } from "../../design/states";
import { useAddress } from "../../lib/address";
import { plural } from "../../lib/format";
import { Answer, readAnswer } from "./Answer";

const EXAMPLE = `SELECT sender, receiver, count(*) AS handoffs
FROM handoffs
GROUP BY sender, receiver
ORDER BY handoffs DESC`;

export default function SqlPage() {
  const address = useAddress();
  const [text, setText] = useState(address.get("query") ?? EXAMPLE);
  // A link fills in the query and does not run it.
  const run = useMutation({
    mutationFn: async (query: string) => {
      const { data } = await http.POST("/api/v1/sql", { body: { query }, parseAs: "text" });
      return readAnswer(data ?? "");
    },
  });
  const submit = () => {
    address.go({ query: text }, { replace: true });
    run.mutate(text);
  };
  const download = (label: string, format: "csv" | "parquet") => (
    <Download
      label={label}
      fileName={`query.${format}`}
      fetch={() =>
        http.POST("/api/v1/sql", {
          params: { query: { format } },
          body: { query: run.variables ?? "" },
          parseAs: "blob",
        })
      }
    />
  );
  return (
    <Page title="SQL" about="Read-only queries over every record">
      <div className="master-detail" style={{ "--master": "250px" } as object}>
        <Tables />
        <div className="stack">
          <div className="card stack padded" style={{ gap: 10 }}>
            <textarea
              className="input mono"
              aria-label="Query"
              rows={7}
              spellCheck={false}
              value={text}
              onChange={(event) => setText(event.target.value)}
              onKeyDown={(event) =>
                event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit()
              }
            />
            <div className="row small muted">
              <button className="button primary" disabled={run.isPending} onClick={submit}>
                <Play />
                Run
              </button>
              <kbd>Ctrl</kbd>
              <kbd>Enter</kbd>
            </div>
            <Refusal error={run.error} />
          </div>
          {run.isPending && <Loading />}
          {run.data && (
            <Card
              title={
                plural(run.data.rows.length, "row") +
                (run.data.truncated ? ", and more that were left out" : "")
              }
              actions={
                <>
                  {download("CSV", "csv")}
                  {download("Parquet", "parquet")}
                </>
              }
            >
              <Answer {...run.data} />
            </Card>
          )}
        </div>
      </div>
    </Page>
  );
}

function Tables() {
  const query = api.useQuery("get", "/api/v1/sql/tables");
  return (
    <Card title="Tables">
      <Loaded query={query}>
        {({ tables }) => (
          <div className="rows mono">
            {tables.map(({ name, columns }) => (
              <details key={name} open={name === "handoffs"}>
                <summary>{name}</summary>
                <ul style={{ marginTop: 6 }}>
                  {columns.map(({ name, type }) => (
                    <li key={name} className="row" title={type}>
                      {name}
                      <span className="clip muted push">{/^\w+/.exec(type)?.[0]}</span>
                    </li>
                  ))}
                </ul>
              </details>
            ))}
          </div>
        )}
      </Loaded>
    </Card>
  );
}
