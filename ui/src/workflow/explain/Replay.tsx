import { Download, Play, RotateCcw } from "lucide-react";
import { useState } from "react";
import { api, type Schemas } from "../../api/client";
import { Capped } from "../../design/Capped";
import { Field } from "../../design/fields";
import { Loaded, Loading, Notice, Refusal } from "../../design/states";
import { count, words } from "../../lib/format";
import { save } from "../../lib/save";
import { type Step, useModel } from "../model";
import { ReplayRuns } from "./ReplayRuns";

type Case = Schemas["Case"];

/** A text box much longer than this stalls the browser. */
const LONGEST_EDITED = 200_000;

/** Runs a recorded model call again with a changed prompt. */
export function Replay({ step }: { step: Step }) {
  const { id } = useModel().workflow;
  const query = api.useQuery("get", "/api/v1/workflows/{id}/steps/{step}/case", {
    params: { path: { id, step: step.id } },
  });
  return <Loaded query={query}>{(recorded) => <Editor recorded={recorded} />}</Loaded>;
}

function Editor({ recorded }: { recorded: Case }) {
  const [edited, setEdited] = useState(recorded);
  const [times, setTimes] = useState(1);
  const [follow, setFollow] = useState(false);
  const configured = api.useQuery("get", "/api/v1/replay").data?.configured;
  const replay = api.useMutation("post", "/api/v1/replay");
  const test = { case: edited, times, follow };
  const edit = (index: number, turn: Schemas["Turn"]) =>
    setEdited({ ...edited, messages: edited.messages.with(index, turn) });
  return (
    <>
      {recorded.caveats?.map((caveat) => (
        <Notice key={caveat} tone="warning">
          {caveat}
        </Notice>
      ))}
      <Capped items={edited.messages} first={20}>
        {(shown) =>
          shown.map((turn, index) => (
            <TurnEditor key={index} turn={turn} onChange={(it) => edit(index, it)} />
          ))
        }
      </Capped>
      <div className="form-row">
        <Field label="Model" grow>
          <input
            className="input"
            value={edited.model}
            onChange={(event) => setEdited({ ...edited, model: event.target.value })}
          />
        </Field>
        <Field label="Runs">
          <select
            className="input"
            value={times}
            onChange={(event) => setTimes(Number(event.target.value))}
          >
            {[1, 3, 5, 10].map((option) => (
              <option key={option}>{option}</option>
            ))}
          </select>
        </Field>
        <label className="row" style={{ height: 30 }} title="No real tool is ever run">
          <input
            type="checkbox"
            checked={follow}
            onChange={(event) => setFollow(event.target.checked)}
          />
          Answer tools from the record
        </label>
        <button
          className="button quiet"
          disabled={edited === recorded}
          onClick={() => setEdited(recorded)}
        >
          <RotateCcw />
          Reset
        </button>
        <button className="button" onClick={() => save("case.json", JSON.stringify(test, null, 2))}>
          <Download />
          Save case
        </button>
        <button
          className="button primary"
          disabled={!configured || replay.isPending}
          onClick={() => replay.mutate({ body: test })}
        >
          <Play />
          Run
        </button>
      </div>
      {configured === false && (
        <Notice>
          To replay from here, set <code>replay.endpoint</code> in the server's configuration. Or
          save the case and give it to <code>tracebaton replay</code>.
        </Notice>
      )}
      <Refusal error={replay.error} />
      {replay.isPending ? (
        <Loading />
      ) : (
        <ReplayRuns original={recorded.original?.slice(0, 1) ?? []} report={replay.data} />
      )}
    </>
  );
}

function TurnEditor({
  turn,
  onChange,
}: {
  turn: Schemas["Turn"];
  onChange: (turn: Schemas["Turn"]) => void;
}) {
  const calls = turn.calls ?? [];
  return (
    <>
      {(turn.text !== undefined || calls.length === 0) && (
        <Text
          label={words(turn.role)}
          text={turn.text ?? ""}
          onChange={(text) => onChange({ ...turn, text })}
        />
      )}
      {calls.map((call, index) => (
        <Text
          key={index}
          label={`Result of ${call.tool}`}
          text={call.result ?? ""}
          onChange={(result) =>
            onChange({ ...turn, calls: calls.with(index, { ...call, result }) })
          }
        />
      ))}
    </>
  );
}

function Text({
  label,
  text,
  onChange,
}: {
  label: string;
  text: string;
  onChange: (text: string) => void;
}) {
  if (text.length > LONGEST_EDITED) {
    return (
      <Notice>
        {label}: {count(text.length)} characters, sent as they are. Save the case to edit them.
      </Notice>
    );
  }
  return (
    <Field label={label}>
      <textarea
        className="input replay-text"
        value={text}
        onChange={(event) => onChange(event.target.value)}
      />
    </Field>
  );
}
