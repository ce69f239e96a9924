import { Check } from "lucide-react";
import type { ReactNode } from "react";

/** What the lines and marks of handoffs mean, with a view's controls beside it. */
export function Legend({ children }: { children?: ReactNode }) {
  const line = (inferred?: true) => (
    <svg width="22" height="8" aria-hidden>
      <g className="hop" data-inferred={inferred}>
        <path d="M0 4h22" />
      </g>
    </svg>
  );
  return (
    <div className="legend">
      <span>{line()} Recorded</span>
      <span>{line(true)} Inferred</span>
      <span>
        <span className="hop-button" data-tone="good">
          <Check />
        </span>
        Verified in transit
      </span>
      <span>
        <span className="hop-button" data-tone="neutral" aria-hidden>
          ?
        </span>
        Unverified
      </span>
      <span className="push">{children}</span>
    </div>
  );
}
