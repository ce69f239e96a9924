import { CircleAlert, Info, Lock, type LucideIcon, SearchX } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/client";
import type { Tone } from "./Badge";

export function Loading() {
  return (
    <div className="loading" role="status">
      <span className="unseen">Loading</span>
      <i />
      <i />
      <i />
    </div>
  );
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  tone?: Tone;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, tone = "neutral", action, children }: EmptyProps) {
  return (
    <div className="empty" data-tone={tone} role={tone === "error" ? "alert" : undefined}>
      <Icon />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

export function Notice({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <div className="notice" data-tone={tone} role={tone === "error" ? "alert" : undefined}>
      {tone === "error" || tone === "warning" ? <CircleAlert /> : <Info />}
      <div className="grow">{children}</div>
    </div>
  );
}

export function explain(error: unknown): string {
  const text = error instanceof Error ? error.message : "something went wrong";
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Why an action failed, if it did. */
export function Refusal({ error }: { error: unknown }) {
  return error ? <Notice tone="error">{explain(error)}</Notice> : null;
}

export function Failure({ error, retry }: { error: unknown; retry: () => void }) {
  const status = error instanceof ApiError ? error.status : undefined;
  if (status === 403 || status === 404) {
    const [icon, title] = status === 403 ? [Lock, "Not for your role"] : [SearchX, "Not found"];
    return (
      <Empty icon={icon} title={title}>
        {explain(error)}
      </Empty>
    );
  }
  const again = (
    <button className="button" onClick={() => retry()}>
      Try again
    </button>
  );
  return (
    <Empty icon={CircleAlert} tone="error" title="This could not be loaded" action={again}>
      {explain(error)}
    </Empty>
  );
}

interface Query<T> {
  data: T | undefined;
  error: unknown;
  refetch: () => unknown;
}

/** A query's answer, or its loading or error state. */
export function Loaded<T>(props: { query: Query<T>; children: (data: T) => ReactNode }) {
  const { data, error, refetch } = props.query;
  if (data !== undefined) return props.children(data);
  return error ? <Failure error={error} retry={refetch} /> : <Loading />;
}
