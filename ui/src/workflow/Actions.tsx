import { FileBadge, GitCompareArrows, ShieldCheck } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { useMay } from "../access/session";
import { http } from "../api/client";
import { Dialog } from "../design/Dialog";
import { Download } from "../design/Download";
import { href } from "../lib/address";
import { useModel } from "./model";

export function Actions() {
  const { id } = useModel().workflow;
  const may = useMay();
  const [exporting, setExporting] = useState(false);
  return (
    <>
      <Link className="button" href={href("/compare", { left: id })}>
        <GitCompareArrows />
        Compare
      </Link>
      {may("privacy") && (
        <Link className="button" href={href("/privacy", { workflow: id })}>
          <ShieldCheck />
          Erase or hold
        </Link>
      )}
      {may("evidence") && (
        <button className="button" onClick={() => setExporting(true)}>
          <FileBadge />
          Evidence
        </button>
      )}
      {exporting && <Evidence id={id} onClose={() => setExporting(false)} />}
    </>
  );
}

function Evidence({ id, onClose }: { id: string; onClose: () => void }) {
  const [content, setContent] = useState(true);
  const path = { id };
  return (
    <Dialog title="Evidence for a reviewer" onClose={onClose}>
      <p>
        One zip with the records, handoffs, findings, the rules in force and a printable account.
        Anyone with the public key can check that it is unaltered:
      </p>
      <code className="token" style={{ padding: 8 }}>
        tracebaton verify evidence-{id.slice(0, 8)}.zip --key tracebaton.pub
      </code>
      <label className="row">
        <input
          type="checkbox"
          checked={content}
          onChange={(event) => setContent(event.target.checked)}
        />
        Include prompts, outputs and other content
      </label>
      <div className="row wrap push">
        <Download
          label="Public key"
          fileName="tracebaton.pub"
          fetch={() => http.GET("/api/v1/ledger/key", { parseAs: "blob" })}
        />
        <Download
          primary
          label="Download evidence"
          fileName={`evidence-${id.slice(0, 8)}.zip`}
          fetch={() =>
            http.GET("/api/v1/workflows/{id}/evidence", {
              params: { path, query: { content } },
              parseAs: "blob",
            })
          }
        />
      </div>
    </Dialog>
  );
}
