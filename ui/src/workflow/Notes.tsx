import { StickyNote } from "lucide-react";
import { Link } from "wouter";
import { useMay } from "../access/session";
import { api, refresh, type Schemas } from "../api/client";
import { Passage } from "../content/Passage";
import { Route } from "../design/agents";
import { Badge } from "../design/Badge";
import { Capped } from "../design/Capped";
import { Field, submitted } from "../design/fields";
import { Empty, Loaded, Refusal } from "../design/states";
import { When } from "../design/When";
import { useAddress } from "../lib/address";
import { useModel } from "./model";
import { select, useSelection } from "./selection";
import { StepLink, stepName } from "./steps";

const ROUTE = "/api/v1/workflows/{id}/notes";

export function useNotes() {
  return api.useQuery("get", ROUTE, { params: { path: { id: useModel().workflow.id } } });
}

export function Notes() {
  const may = useMay();
  const query = useNotes();
  return (
    <div className="rows">
      <Loaded query={query}>
        {({ notes }) =>
          notes.length === 0 ? (
            <Empty icon={StickyNote} title="No notes or scores">
              Scores that evaluators send as <code>gen_ai.evaluation.result</code> events appear
              here too.
            </Empty>
          ) : (
            <Capped items={notes} first={50} fromEnd>
              {(shown, offset) =>
                shown.map((note, index) => <Note key={offset + index} note={note} />)
              }
            </Capped>
          )
        }
      </Loaded>
      {may("investigate") && <NoteForm />}
    </div>
  );
}

function Note({ note }: { note: Schemas["Note"] }) {
  const address = useAddress();
  const handoff = useModel().handoffById.get(note.handoff_id ?? "");
  const score = [note.score, note.label].filter((it) => it != null).join(", ");
  return (
    <article className="stack tight">
      <div className="row wrap small">
        <strong className="clip">{note.author ?? "An evaluator"}</strong>
        {score && (
          <Badge tone="info">{`${note.name === "note" ? "Score" : note.name}: ${score}`}</Badge>
        )}
        {note.span_id && <StepLink id={note.span_id} />}
        {handoff && (
          <Link className="row" href={address.with(select.handoff(handoff))}>
            <Route through={[handoff.sender, handoff.receiver]} />
          </Link>
        )}
        <span className="muted push">
          <When time={note.time} />
        </span>
      </div>
      {note.text && <Passage text={note.text} />}
    </article>
  );
}

function NoteForm() {
  const { id } = useModel().workflow;
  const { handoff, step } = useSelection();
  const add = api.useMutation("post", ROUTE, { onSuccess: () => refresh(ROUTE) });
  const selected = handoff
    ? `${handoff.sender} → ${handoff.receiver ?? "unknown"}`
    : step?.span_id && stepName(step);
  const submit = submitted((field, form) => {
    const about = field("about") ? { handoff_id: handoff?.id, span_id: step?.span_id } : {};
    const score = field("score") ? Number(field("score")) : null;
    const body = { ...about, text: field("text"), name: field("name"), score };
    add.mutate({ params: { path: { id } }, body }, { onSuccess: () => form.reset() });
  });
  return (
    <form className="stack" style={{ gap: 10 }} onSubmit={submit}>
      <Field label="Note">
        <textarea className="input" name="text" rows={3} />
      </Field>
      <div className="form-row">
        <Field label="About" grow>
          <select className="input" name="about">
            <option value="">The whole workflow</option>
            {selected && <option value="selected">{selected}</option>}
          </select>
        </Field>
        <Field label="Measure">
          <input className="input" name="name" placeholder="correctness" style={{ width: 120 }} />
        </Field>
        <Field label="Score">
          <input className="input" name="score" type="number" step="any" style={{ width: 76 }} />
        </Field>
        <button className="button primary" disabled={add.isPending}>
          Add note
        </button>
      </div>
      <Refusal error={add.error} />
    </form>
  );
}
