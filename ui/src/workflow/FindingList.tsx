import { CircleCheck } from "lucide-react";
import { Link } from "wouter";
import { Capped } from "../design/Capped";
import { Empty } from "../design/states";
import { KindBadge, Where } from "../findings/kinds";
import { useAddress } from "../lib/address";
import { useModel } from "./model";
import { select, useSelection } from "./selection";

export function FindingList() {
  const { findings } = useModel();
  const address = useAddress();
  const current = useSelection().finding;
  if (findings.length === 0) return <Empty icon={CircleCheck} title="No findings" />;
  return (
    <div className="rows">
      <Capped items={findings} first={50}>
        {(shown) =>
          shown.map((finding) => (
            <Link
              key={finding.id}
              className="stack tight choice"
              href={address.with(select.finding(finding))}
              aria-current={finding === current}
            >
              <span className="row wrap">
                <KindBadge {...finding} />
                <Where {...finding} />
              </span>
              <span className="prose">{finding.message}</span>
            </Link>
          ))
        }
      </Capped>
    </div>
  );
}
