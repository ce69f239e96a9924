import { Check, Copy, type LucideIcon } from "lucide-react";
import { type ComponentProps, useState } from "react";

type IconButtonProps = { icon: LucideIcon; label: string } & ComponentProps<"button">;

export function IconButton({ icon: Icon, label, ...button }: IconButtonProps) {
  return (
    <button
      type="button"
      className="button quiet square"
      aria-label={label}
      title={label}
      {...button}
    >
      <Icon />
    </button>
  );
}

export function CopyButton({ text, what }: { text: string; what: string }) {
  const [copied, setCopied] = useState(false);
  // Browsers offer the clipboard only over HTTPS and on localhost.
  if (!window.isSecureContext) return null;
  return (
    <IconButton
      icon={copied ? Check : Copy}
      label={copied ? "Copied" : `Copy ${what}`}
      onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(true))}
      onBlur={() => setCopied(false)}
    />
  );
}

interface Paged {
  hasNextPage: boolean;
  isFetchingNextPage: boolean;
  fetchNextPage: () => unknown;
}

export function NextPage({ query }: { query: Paged }) {
  if (!query.hasNextPage) return null;
  return (
    <div className="card-foot">
      <button
        className="button quiet"
        disabled={query.isFetchingNextPage}
        onClick={() => query.fetchNextPage()}
      >
        Show older
      </button>
    </div>
  );
}
