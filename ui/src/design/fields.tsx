import { Search } from "lucide-react";
import type { FormEvent, ReactNode } from "react";
import { useAddress } from "../lib/address";

export function Field(props: { label: string; grow?: boolean; children: ReactNode }) {
  return (
    <label className={props.grow ? "field grow" : "field"}>
      <span className="caption">{props.label}</span>
      {props.children}
    </label>
  );
}

/** A submit handler that is given a way to read the form's fields. */
export function submitted(
  handle: (field: (name: string) => string, form: HTMLFormElement) => void,
) {
  return (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const data = new FormData(event.currentTarget);
    handle((name) => String(data.get(name) ?? "").trim(), event.currentTarget);
  };
}

/** A search box whose text is a query parameter. */
export function SearchBox({ parameter, label }: { parameter: string; label: string }) {
  const address = useAddress();
  const value = address.get(parameter);
  const search = submitted((field) => address.go({ [parameter]: field("text") }));
  return (
    <form className="search" role="search" aria-label={label} onSubmit={search}>
      <Search />
      <input
        key={value}
        className="input"
        type="search"
        name="text"
        aria-label={label}
        placeholder={label}
        defaultValue={value}
        onChange={(event) => value && !event.target.value && address.go({ [parameter]: null })}
      />
    </form>
  );
}

interface ChoiceProps {
  parameter: string;
  label: string;
  /** What leaving the parameter out means. */
  unset: string;
  /** Each value with its label. */
  options: readonly (readonly [string, string])[];
}

/** A drop-down list whose choice is a query parameter. */
export function Choice({ parameter, label, unset, options }: ChoiceProps) {
  const address = useAddress();
  const value = address.get(parameter) ?? "";
  const listed = !value || options.some(([option]) => option === value);
  return (
    <select
      className="input"
      style={{ maxWidth: 170 }}
      aria-label={label}
      value={value}
      onChange={(event) => address.go({ [parameter]: event.target.value })}
    >
      <option value="">{unset}</option>
      {!listed && <option>{value}</option>}
      {options.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

const PERIODS = [
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
] as const;

export function PeriodChoice() {
  return <Choice parameter="since" label="Period" unset="All time" options={PERIODS} />;
}
