import type { Schemas } from "../../api/client";
import { Field } from "../../design/fields";
import { useAddress } from "../../lib/address";

/** A subject is never put in the address, where the browser's history would keep it. */
export function TargetFields() {
  const workflow = useAddress().get("workflow");
  return (
    <>
      <Field label="By">
        <select className="input" name="by" defaultValue={workflow ? "workflow" : "subject"}>
          <option value="subject">Data subject</option>
          <option value="workflow">Workflow</option>
        </select>
      </Field>
      <Field label="Name, address or id" grow>
        <input
          className="input"
          name="target"
          required
          autoComplete="off"
          defaultValue={workflow}
        />
      </Field>
    </>
  );
}

export function targetOf(field: (name: string) => string): Schemas["ErasureRequest"] {
  return field("by") === "workflow" ? { workflow: field("target") } : { subject: field("target") };
}
