import { useAddress } from "../../lib/address";
import { HopButton, hopStroke } from "../hops";
import { useModel } from "../model";
import { select, useSelection } from "../selection";
import { type Arrow, INSET } from "./layout";
import { inView, type Viewport } from "./Marks";

const APART = 24;
const HEAD = 5;

/** The handoffs between lanes, and the answers that came back. */
export function Arrows({ arrows, viewport }: { arrows: readonly Arrow[]; viewport: Viewport }) {
  const model = useModel();
  const address = useAddress();
  const selection = useSelection();
  const isSelected = (it: Arrow) => it.handoff === selection.handoff && it.leg === selection.leg;
  const findingOn = (it: Arrow) => model.findingsOn(it.handoff, it.leg)[0];
  const matters = (it: Arrow) => isSelected(it) || !!findingOn(it);

  const [requests = [], answers = []] = ["request", "result"].map((leg) =>
    inView(
      arrows.filter((it) => it.leg === leg),
      viewport,
      APART,
      matters,
    ),
  );
  const isCrowded = requests.length > viewport.width / (2 * APART);
  const placed = [...requests, ...answers.filter(({ item }) => !isCrowded || matters(item))];
  const drawn = placed.map(({ item, left, right }) => ({
    arrow: item,
    key: item.handoff.id + item.leg,
    finding: findingOn(item),
    ...course(item, left, right),
  }));
  // An answer with nothing to say of it is only a line.
  const marked = drawn.filter(
    ({ arrow, finding }) =>
      arrow.leg === "request" ||
      finding ||
      isSelected(arrow) ||
      arrow.handoff.result?.transit === "match",
  );
  return (
    <>
      <svg aria-hidden>
        {drawn.map(({ arrow, key, finding, line, head }) => (
          <g key={key} {...hopStroke(arrow.handoff, finding, arrow.leg)}>
            <path d={line} />
            <path d={head} className="head" />
          </g>
        ))}
      </svg>
      {marked.map(({ arrow, key, finding, middle }) => (
        <HopButton
          key={key}
          handoff={arrow.handoff}
          leg={arrow.leg}
          finding={finding}
          labelled={isSelected(arrow)}
          selected={isSelected(arrow)}
          style={middle}
          onClick={() => address.go(select.handoff(arrow.handoff, arrow.leg))}
        />
      ))}
    </>
  );
}

/** From the edge of one lane's run to the near edge of the other's. */
function course({ from, to }: Arrow, left: number, right: number) {
  const down = to.top >= from.top ? 1 : -1;
  const y1 = down > 0 ? from.top + from.height - INSET : from.top + INSET;
  const near = down > 0 ? to.top + INSET : to.top + to.height - INSET;
  // With no other lane to reach, it ends in the air.
  const y2 = to === from ? y1 + INSET : near;
  const bend = (y1 + y2) / 2;
  return {
    line: `M${left} ${y1}C${left} ${bend} ${right} ${bend} ${right} ${y2}`,
    head: `M${right} ${y2}l${-HEAD} ${-down * (HEAD + 1)}h${2 * HEAD}z`,
    middle: { left: (left + right) / 2, top: bend - down * 2 },
  };
}
