import { Link } from "wouter";
import { api, paged, type Schemas } from "../../api/client";
import { NextPage } from "../../design/buttons";
import { Card } from "../../design/Card";
import { Loaded } from "../../design/states";
import { When } from "../../design/When";
import { KindBadge, Where } from "../../findings/kinds";
import { Triage } from "../../findings/Triage";
import { workflowHref } from "../../lib/address";

interface GroupDetailProps {
  group: Schemas["FindingGroup"];
  status: Schemas["FindingStatus"];
  since?: string;
}

export function GroupDetail({ group, status, since }: GroupDetailProps) {
  const query = { group: group.id, status, since, limit: 20 };
  const list = api.useInfiniteQuery("get", "/api/v1/findings", { params: { query } }, paged);
  const title = (
    <>
      <KindBadge {...group} />
      <Where {...group} />
    </>
  );
  return (
    <Card title={title} actions={<Triage id={group.id} status={status} whole />}>
      <Loaded query={list}>
        {({ pages }) => (
          <ul className="rows">
            {pages
              .flatMap((page) => page.findings)
              .map(({ id, message, workflow_id, found_at }) => (
                <li key={id} className="stack tight">
                  <p className="prose">{message}</p>
                  <div className="row small muted" style={{ gap: 14 }}>
                    <Link className="link" href={workflowHref(workflow_id, { finding: id })}>
                      Open workflow {workflow_id.slice(0, 8)}
                    </Link>
                    <When time={found_at} />
                    {group.count > 1 && (
                      <span className="push">
                        <Triage id={id} status={status} />
                      </span>
                    )}
                  </div>
                </li>
              ))}
          </ul>
        )}
      </Loaded>
      <NextPage query={list} />
    </Card>
  );
}
