import {
  Box,
  Calendar,
  Clock,
  Coins,
  Globe,
  type LucideIcon,
  MessagesSquare,
  User,
} from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { href } from "../lib/address";
import { between, compact, dateTime, dollars, plural } from "../lib/format";
import { useModel } from "./model";

export function Totals() {
  const { started_at, ended_at, principal, session_id, environment, span_count, usage } =
    useModel().workflow;
  const tokens = usage.input_tokens + usage.output_tokens;
  const filter = (name: string, value: string | null | undefined, text = value) =>
    value && (
      <Link className="link clip" style={{ maxWidth: 150 }} href={href("/", { [name]: value })}>
        {text}
      </Link>
    );
  const items: [LucideIcon, string, ReactNode][] = [
    [Calendar, "Started", dateTime(started_at)],
    [Clock, "Duration", between(started_at, ended_at)],
    [Box, "Size", plural(span_count, "span")],
    [
      Coins,
      "Usage",
      tokens > 0 &&
        `${compact(tokens)} tokens${usage.cost_usd ? `, ${dollars(usage.cost_usd)}` : ""}`,
    ],
    [User, "Principal", filter("principal", principal)],
    [MessagesSquare, "Session", filter("session", session_id)],
    [Globe, "Environment", filter("environment", environment)],
  ];
  return items.map(
    ([Icon, label, value]) =>
      value && (
        <span key={label} className="row" title={label}>
          <Icon role="img" aria-label={label} />
          {value}
        </span>
      ),
  );
}
