import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

export type Tone = "neutral" | "info" | "good" | "warning" | "error";

export interface BadgeStyle {
  tone?: Tone;
  icon?: LucideIcon;
  /** Dashed stands for inferred and dotted for unverified, everywhere. */
  outline?: "solid" | "dashed" | "dotted";
  title?: string;
}

export function Badge(props: BadgeStyle & { children: ReactNode }) {
  const { tone = "neutral", icon: Icon, outline, title, children } = props;
  return (
    <span className="badge" data-tone={tone} data-outline={outline} title={title}>
      {Icon && <Icon />}
      <span className="clip">{children}</span>
    </span>
  );
}
