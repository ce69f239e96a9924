import { CircleCheck } from "lucide-react";
import { api } from "../../api/client";
import { Empty, Loaded } from "../../design/states";
import { useModel } from "../model";
import { Place } from "./Place";
import "./explain.css";

/** The steps at which things most likely went wrong. */
export function Suspects() {
  const {
    workflow: { id },
    findings,
  } = useModel();
  const query = api.useQuery("get", "/api/v1/workflows/{id}/suspects", {
    params: { path: { id } },
  });
  return (
    <Loaded query={query}>
      {({ suspects }) =>
        suspects.length === 0 ? (
          <Empty icon={CircleCheck} title="No step stands out" />
        ) : (
          <ol className="rows">
            {suspects.map(({ place, evidence }, index) => (
              <li key={place.step_id} className="suspect">
                <span className="badge" data-tone="neutral">
                  {index + 1}
                </span>
                <div className="stack tight">
                  <Place place={place} />
                  {evidence.map(({ message, finding_id }, index) => (
                    <p key={index} className={index > 0 ? "prose muted" : "prose"}>
                      {findings.find((it) => it.id === finding_id)?.message ?? message}
                    </p>
                  ))}
                </div>
              </li>
            ))}
          </ol>
        )
      }
    </Loaded>
  );
}
