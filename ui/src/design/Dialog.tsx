import { X } from "lucide-react";
import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import { IconButton } from "./buttons";
import { Refusal } from "./states";

/** A modal dialog, open for as long as it is rendered. */
export function Dialog(props: { title: string; onClose: () => void; children: ReactNode }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const title = useId();
  useEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector("input")?.focus();
  }, []);
  return (
    <dialog
      ref={dialog}
      className="card"
      aria-labelledby={title}
      onClose={(event) => event.target === event.currentTarget && props.onClose()}
    >
      <header className="card-head">
        <h2 id={title} className="grow">
          {props.title}
        </h2>
        <IconButton icon={X} label="Close" onClick={() => dialog.current?.close()} />
      </header>
      <div className="stack padded">{props.children}</div>
    </dialog>
  );
}

interface ConfirmProps {
  label: string;
  title: string;
  prominent?: boolean;
  state: { isPending: boolean; error: unknown };
  onConfirm: () => void;
  /** What will happen. */
  children: ReactNode;
}

/** A button for something that cannot be undone. */
export function Confirm({ label, title, prominent, state, onConfirm, children }: ConfirmProps) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <button
        className={prominent ? "button danger" : "button compact"}
        onClick={() => setAsking(true)}
      >
        {label}
      </button>
      {asking && (
        <Dialog title={title} onClose={() => setAsking(false)}>
          <p>{children}</p>
          <Refusal error={state.error} />
          <button className="button danger push" disabled={state.isPending} onClick={onConfirm}>
            {label}
          </button>
        </Dialog>
      )}
    </>
  );
}
