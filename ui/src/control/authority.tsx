import { BadgeCheck } from "lucide-react";
import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { AgentName, Route } from "../design/agents";
import { Badge, type Tone } from "../design/Badge";
import { Fact, Tokens } from "../design/Facts";
import { words } from "../lib/format";

const TONES = new Map<string, Tone>([
  ["deny", "error"],
  ["rejected", "error"],
  ["needs_approval", "warning"],
  ["pending", "warning"],
  ["approved", "good"],
]);

/** What the control point decided, or the state of an approval. */
export function OutcomeBadge({ outcome }: { outcome: string }) {
  return <Badge tone={TONES.get(outcome)}>{words(outcome)}</Badge>;
}

/** An authority as the control point saw it, each part marked by whether a credential proved it. */
export function AuthorityFacts({ authority }: { authority: Schemas["Authority"] }) {
  const { agent, principal, actors, scope, attested, payload_sha256: payload } = authority;
  const marked = (value: ReactNode, isProven = attested === "chain") => (
    <span className="row wrap">
      {value}
      {isProven ? (
        <Badge tone="good" icon={BadgeCheck} title="A credential proved it">
          Attested
        </Badge>
      ) : (
        <Badge outline="dotted" title="The agent's own word">
          Reported
        </Badge>
      )}
    </span>
  );
  return (
    <>
      <Fact name="Agent">{marked(<AgentName name={agent} />, attested !== "nothing")}</Fact>
      <Fact name="Principal">{principal && marked(principal)}</Fact>
      <Fact name="Actor chain">
        {actors.length > 0 && marked(<Route through={[...actors, agent]} />)}
      </Fact>
      <Fact name="Scope">{scope.length > 0 && marked(<Tokens names={scope} />)}</Fact>
      <Fact name="Bound to payload">
        {payload && marked(<code title={payload}>{payload.slice(0, 12)}</code>)}
      </Fact>
    </>
  );
}
