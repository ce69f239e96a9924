import { useMutation } from "@tanstack/react-query";
import { Download as Icon } from "lucide-react";
import { save } from "../lib/save";
import { Dialog } from "./Dialog";
import { Refusal } from "./states";

interface DownloadProps {
  label: string;
  fileName: string;
  fetch: () => Promise<{ data?: Blob }>;
  primary?: boolean;
}

/** Saves an answer of the API as a file, or says why it cannot. */
export function Download({ label, fileName, fetch, primary }: DownloadProps) {
  const download = useMutation({
    mutationFn: fetch,
    onSuccess: ({ data }) => save(fileName, data ?? ""),
  });
  return (
    <>
      <button
        type="button"
        className={primary ? "button primary" : "button"}
        disabled={download.isPending}
        onClick={() => download.mutate()}
      >
        <Icon />
        {label}
      </button>
      {download.error && (
        <Dialog title="The download failed" onClose={download.reset}>
          <Refusal error={download.error} />
        </Dialog>
      )}
    </>
  );
}
