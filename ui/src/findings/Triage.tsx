import { BellOff, Check, Eye, type LucideIcon, RotateCcw } from "lucide-react";
import { useMay } from "../access/session";
import { api, refresh, type Schemas } from "../api/client";
import { IconButton } from "../design/buttons";
import { Refusal } from "../design/states";

type Status = Schemas["FindingStatus"];

const ACTIONS: { to: Status; from: Status[]; label: string; icon: LucideIcon }[] = [
  { to: "acknowledged", from: ["open"], label: "Acknowledge", icon: Eye },
  { to: "resolved", from: ["open", "acknowledged"], label: "Resolve", icon: Check },
  { to: "muted", from: ["open", "acknowledged"], label: "Mute", icon: BellOff },
  { to: "open", from: ["acknowledged", "resolved", "muted"], label: "Reopen", icon: RotateCcw },
];

/** Changes the status of one finding, or of a `whole` group. */
export function Triage({ id, status, whole }: { id: string; status: Status; whole?: boolean }) {
  const change = api.useMutation("post", "/api/v1/findings/{id}/status", {
    onSuccess: () => refresh("/api/v1/findings"),
  });
  if (!useMay()("investigate")) return null;
  return (
    <span className="row" style={{ gap: whole ? 6 : 2 }}>
      <Refusal error={change.error} />
      {ACTIONS.filter(({ from }) => from.includes(status)).map(({ to, label, icon: Icon }) => {
        const button = {
          disabled: change.isPending,
          onClick: () => change.mutate({ params: { path: { id } }, body: { status: to } }),
        };
        return whole ? (
          <button key={to} className="button" {...button}>
            <Icon />
            {label}
          </button>
        ) : (
          <IconButton key={to} icon={Icon} label={`${label} this finding`} {...button} />
        );
      })}
    </span>
  );
}
