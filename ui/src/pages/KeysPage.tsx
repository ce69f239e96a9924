import { KeyRound, Plus } from "lucide-react";
import { use, useState } from "react";
import { Session } from "../access/session";
import { api, refresh, type Schemas } from "../api/client";
import { Badge } from "../design/Badge";
import { CopyButton } from "../design/buttons";
import { Card } from "../design/Card";
import { Confirm, Dialog } from "../design/Dialog";
import { Field, submitted } from "../design/fields";
import { Page } from "../design/Page";
import { Empty, Loaded, Notice, Refusal } from "../design/states";
import { type Column, Table } from "../design/Table";
import { When } from "../design/When";
import { words } from "../lib/format";

const ROLES: Record<Schemas["AccessRole"], string> = {
  ingest: "sends telemetry",
  viewer: "reads, without content",
  investigator: "reads content, triages and replays",
  auditor: "reads content, evidence and the audit log",
  privacy: "erases and places holds",
  agent: "sends telemetry and asks for decisions",
  approver: "approves actions",
  admin: "does everything",
};

const COLUMNS: Column<Schemas["ApiKey"]>[] = [
  {
    name: "Name",
    kind: "fills",
    cell: ({ name }) => (
      <strong className="row">
        <span className="clip">{name ?? "Unnamed"}</span>
      </strong>
    ),
  },
  { name: "Id", cell: ({ id }) => <code>{id}</code> },
  { name: "Role", cell: ({ role }) => <Badge>{words(role)}</Badge> },
  { name: "Agent", cell: ({ agent }) => agent },
  { name: "Project", cell: ({ project }) => (project === "*" ? "All" : project) },
  { name: "Created", cell: (it) => <When time={it.created_at} /> },
  {
    name: "",
    kind: "figure",
    cell: (key) =>
      key.revoked_at ? (
        <span className="muted">
          Revoked <When time={key.revoked_at} />
        </span>
      ) : (
        <Revoke apiKey={key} />
      ),
  },
];

export default function KeysPage() {
  const query = api.useQuery("get", "/api/v1/keys");
  const [creating, setCreating] = useState(false);
  const create = use(Session).actor !== "local" && (
    <button className="button primary" onClick={() => setCreating(true)}>
      <Plus />
      New key
    </button>
  );
  return (
    <Page title="Keys" about="Who may send to this server and read from it" actions={create}>
      <Card>
        <Loaded query={query}>
          {({ keys }) =>
            keys.length > 0 ? (
              <Table label="Keys" columns={COLUMNS} rows={keys} rowKey={(it) => it.id} />
            ) : (
              <Empty icon={KeyRound} title="No keys">
                Once a key exists, every request needs a credential. Make the first on the server's
                machine:{" "}
                <code className="token">tracebaton keys create --role admin --data DIR</code>
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {creating && <NewKey onClose={() => setCreating(false)} />}
    </Page>
  );
}

function NewKey({ onClose }: { onClose: () => void }) {
  const create = api.useMutation("post", "/api/v1/keys", {
    onSuccess: () => refresh("/api/v1/keys"),
    gcTime: 0,
  });
  const [role, setRole] = useState<Schemas["AccessRole"]>("ingest");
  const submit = submitted((field) => {
    const [name, project] = [field("name") || null, field("project") || null];
    const bound = { agent: field("agent") || null, scope: [field("scope")] };
    create.mutate({ body: { role, name, project, ...bound } });
  });
  return (
    <Dialog title="New key" onClose={onClose}>
      {create.data ? (
        <>
          <Notice tone="warning">Copy it now. It is not shown again.</Notice>
          <div className="row">
            <code className="token grow" style={{ padding: 8 }}>
              {create.data.key}
            </code>
            <CopyButton text={create.data.key} what="the key" />
          </div>
        </>
      ) : (
        <form className="stack" onSubmit={submit}>
          <Field label="Name">
            <input className="input" name="name" placeholder="What it is for" />
          </Field>
          <Field label="Role">
            <select
              className="input"
              onChange={({ target }) => setRole(target.value as typeof role)}
            >
              {Object.entries(ROLES).map(([role, does]) => (
                <option key={role} value={role}>
                  {words(role)}: {does}
                </option>
              ))}
            </select>
          </Field>
          {role === "agent" && (
            <>
              <Field label="Agent">
                <input className="input" name="agent" placeholder="Whose own key it is" />
              </Field>
              <Field label="Scope">
                <input
                  className="input"
                  name="scope"
                  placeholder="What it holds, with spaces between"
                />
              </Field>
            </>
          )}
          <Field label="Project">
            <input className="input" name="project" defaultValue={use(Session).project ?? ""} />
          </Field>
          <Refusal error={create.error} />
          <button className="button primary push" disabled={create.isPending}>
            Create key
          </button>
        </form>
      )}
    </Dialog>
  );
}

function Revoke({ apiKey: { id, name } }: { apiKey: Schemas["ApiKey"] }) {
  const revoke = api.useMutation("delete", "/api/v1/keys/{id}", {
    onSuccess: () => refresh("/api/v1/keys"),
  });
  return (
    <Confirm
      label="Revoke"
      title={`Revoke ${name ?? id}?`}
      state={revoke}
      onConfirm={() => revoke.mutate({ params: { path: { id } } })}
    >
      Whatever uses this key is refused from now on, and its sessions end.
    </Confirm>
  );
}
