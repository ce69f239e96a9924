import type { ReactNode } from "react";

interface PageProps {
  title: string;
  /** Beside the title. */
  status?: ReactNode;
  /** Under the title. */
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, status, about, actions, children }: PageProps) {
  return (
    <div className="page stack">
      <title>{`${title} · tracebaton`}</title>
      <header className="page-head">
        <div className="grow">
          <div className="row">
            <h1 className="clip">{title}</h1>
            {status}
          </div>
          {about && <div className="page-about">{about}</div>}
        </div>
        <div className="row wrap">{actions}</div>
      </header>
      {children}
    </div>
  );
}
