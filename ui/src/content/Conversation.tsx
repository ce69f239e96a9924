import { Brain, CornerDownRight, type LucideIcon, Paperclip, Wrench } from "lucide-react";
import type { Schemas } from "../api/client";
import { Capped } from "../design/Capped";
import { words } from "../lib/format";
import { Passage } from "./Passage";

type Message = Schemas["Message"];

const PARTS: Record<Schemas["PartKind"], [LucideIcon, string] | undefined> = {
  text: undefined,
  reasoning: [Brain, "Reasoning"],
  tool_call: [Wrench, "Calls"],
  tool_result: [CornerDownRight, "Result"],
  media: [Paperclip, "Attachment"],
};

/** A long conversation opens at its end, with its system instructions kept in view. */
export function Conversation({ messages }: { messages: readonly Message[] }) {
  const opening = messages[0]?.role === "system" ? messages[0] : undefined;
  return (
    <div className="stack conversation">
      {opening && <Turn message={opening} />}
      <Capped items={opening ? messages.slice(1) : messages} first={12} fromEnd>
        {(shown, offset) => shown.map((it, index) => <Turn key={offset + index} message={it} />)}
      </Capped>
    </div>
  );
}

function Turn({ message }: { message: Message }) {
  return (
    <div className="turn" data-role={message.role}>
      <span className="caption">{words(message.role)}</span>
      <Parts parts={message.parts} />
    </div>
  );
}

export function Parts({ parts }: { parts: readonly Schemas["Part"][] }) {
  return (
    <div className="stack tight">
      <Capped items={parts} first={12}>
        {(shown) => shown.map((part, index) => <Part key={index} part={part} />)}
      </Capped>
    </div>
  );
}

function Part({ part }: { part: Schemas["Part"] }) {
  const [Icon, label] = PARTS[part.kind] ?? [];
  return (
    <div className="part" data-kind={part.kind}>
      {Icon && (
        <div className="row caption">
          <Icon />
          {label}
          {part.tool && <code className="clip">{part.tool}</code>}
        </div>
      )}
      {part.text ? <Passage text={part.text} /> : <span className="muted">Empty</span>}
    </div>
  );
}
