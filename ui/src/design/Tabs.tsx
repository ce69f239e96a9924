import type { LucideIcon } from "lucide-react";
import { Link } from "wouter";
import { useAddress } from "../lib/address";

export interface Tab {
  id: string;
  label: string;
  icon?: LucideIcon;
  count?: number;
}

/** The tab that a query parameter names, or else the first. */
export function useTab<T extends Tab>(parameter: string, tabs: readonly [T, ...T[]]): T {
  const chosen = useAddress().get(parameter);
  return tabs.find((tab) => tab.id === chosen) ?? tabs[0];
}

/** Tabs are links, so each has an address. */
export function Tabs(props: { label: string; parameter: string; tabs: readonly [Tab, ...Tab[]] }) {
  const address = useAddress();
  const current = useTab(props.parameter, props.tabs);
  return (
    <nav className="tabs" aria-label={props.label}>
      {props.tabs.map(({ id, label, icon: Icon, count }) => (
        <Link
          key={id}
          href={address.with({ [props.parameter]: id })}
          aria-current={id === current.id ? "page" : undefined}
        >
          {Icon && <Icon />}
          {label}
          {!!count && <span className="count">{count.toLocaleString("en")}</span>}
        </Link>
      ))}
    </nav>
  );
}
