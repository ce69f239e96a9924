import { use } from "react";
import { Link } from "wouter";
import { Session } from "../../access/session";
import { api } from "../../api/client";
import { CopyButton } from "../../design/buttons";
import { Card, Section } from "../../design/Card";
import { Page } from "../../design/Page";
import { useTab } from "../../design/Tabs";
import { useAddress } from "../../lib/address";
import { plural } from "../../lib/format";
import { FRAMEWORKS } from "./frameworks";
import "./connect.css";

export default function ConnectPage() {
  const address = useAddress();
  const framework = useTab("framework", FRAMEWORKS);
  const spans = api.useQuery("get", "/api/v1/stats", undefined, { refetchInterval: 2000 }).data
    ?.spans;
  const variables = [
    `OTEL_EXPORTER_OTLP_ENDPOINT=${location.origin}`,
    ...(use(Session).actor === "local"
      ? []
      : ['OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20$INGEST_KEY"']),
    ...(framework.environment ?? []),
  ];
  const status = (
    <span className="live badge" data-tone={spans ? "good" : "info"} role="status">
      {spans ? `${plural(spans, "span")} received` : "Waiting for the first span"}
    </span>
  );
  return (
    <Page
      title="Connect your agents"
      about="tracebaton reads the OpenTelemetry data that they already emit"
      actions={status}
    >
      <div className="master-detail" style={{ "--master": "230px" } as object}>
        <nav className="card frameworks" aria-label="Frameworks">
          {FRAMEWORKS.map(({ id, label }) => (
            <Link
              key={id}
              className="choice"
              href={address.with({ framework: id })}
              aria-current={id === framework.id}
            >
              {label}
            </Link>
          ))}
        </nav>
        <div className="stack">
          <Card title={framework.label}>
            <div className="stack padded">
              <Snippet title="1. Install the exporter" code={framework.install} />
              <Snippet
                title="2. Point it here"
                code={variables.map((it) => `export ${it}`).join("\n")}
              />
              <Snippet title="3. Run this before your agents start" code={framework.code} />
            </div>
          </Card>
          <div className="card padded">
            <Snippet
              title="Or send trace files that you already have"
              code={`tracebaton import --url ${location.origin} traces/`}
            />
          </div>
        </div>
      </div>
    </Page>
  );
}

function Snippet({ title, code }: { title: string; code: string }) {
  return (
    <Section title={title}>
      <div className="snippet">
        <pre>{code}</pre>
        <CopyButton text={code} what="this" />
      </div>
    </Section>
  );
}
