import { ago, dateTime } from "../lib/format";

export function When({ time }: { time: string }) {
  return (
    <time dateTime={time} title={dateTime(time)} style={{ whiteSpace: "nowrap" }}>
      {ago(time)}
    </time>
  );
}
