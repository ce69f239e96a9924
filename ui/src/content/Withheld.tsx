import type { Schemas } from "../api/client";
import { Notice } from "../design/states";

const REASONS: Record<Schemas["Withheld"], string> = {
  hidden: "Your role may not see content.",
  expired: "This content has expired under the retention settings.",
  erased: "This content was erased.",
  not_stored: "This server is set to keep no content.",
};

export function Withheld({ reason }: { reason: Schemas["Withheld"] | null | undefined }) {
  return reason ? <Notice>{REASONS[reason]}</Notice> : null;
}
