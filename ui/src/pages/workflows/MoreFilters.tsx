import { SlidersHorizontal } from "lucide-react";
import { useState } from "react";
import { IconButton } from "../../design/buttons";
import { Dialog } from "../../design/Dialog";
import { Field, submitted } from "../../design/fields";
import { useAddress } from "../../lib/address";
import { words } from "../../lib/format";

export function MoreFilters({ names }: { names: readonly string[] }) {
  const address = useAddress();
  const [open, setOpen] = useState(false);
  const apply = submitted((field) => {
    address.go(Object.fromEntries(names.map((name) => [name, field(name)])));
    setOpen(false);
  });
  return (
    <>
      <IconButton icon={SlidersHorizontal} label="More filters" onClick={() => setOpen(true)} />
      {open && (
        <Dialog title="More filters" onClose={() => setOpen(false)}>
          <form className="stack" onSubmit={apply}>
            <div className="grid-2">
              {names.map((name) => (
                <Field key={name} label={words(name)}>
                  <input
                    className="input"
                    name={name}
                    defaultValue={address.get(name)}
                    placeholder={name === "until" ? "A date, or an age such as 2h" : undefined}
                  />
                </Field>
              ))}
            </div>
            <button className="button primary push">Apply</button>
          </form>
        </Dialog>
      )}
    </>
  );
}
