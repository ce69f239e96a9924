import { LogOut, Contrast } from "lucide-react";
import { use } from "react";
import { Link, useLocation } from "wouter";
import { Session, useMay } from "../access/session";
import { api } from "../api/client";
import { IconButton } from "../design/buttons";
import { href } from "../lib/address";
import { words } from "../lib/format";
import { Brand } from "./Brand";
import { PAGES } from "./pages";
import { Shortcuts } from "./Shortcuts";
import { switchTheme } from "./theme";

export function Sidebar() {
  const may = useMay();
  const [here] = useLocation();
  const section = here.startsWith("/workflows") || here === "/compare" ? "/" : here;
  const links = PAGES.flatMap(({ path, needs, menu }) =>
    menu && may(needs) ? { path, ...menu } : [],
  );
  const groups = [...new Set(links.map((link) => link.group))];
  return (
    <header className="sidebar">
      <Link href="/" aria-label="tracebaton">
        <Brand />
      </Link>
      <nav aria-label="Pages">
        {groups.map((group) => (
          <ul key={group} aria-label={group}>
            {links
              .filter((link) => link.group === group)
              .map(({ path, label, icon: Icon }) => (
                <li key={path}>
                  <Link
                    href={path}
                    title={label}
                    aria-current={path === section ? "page" : undefined}
                  >
                    <Icon />
                    <span>{label}</span>
                  </Link>
                </li>
              ))}
          </ul>
        ))}
      </nav>
      <Account />
      <div className="row wrap tools">
        <IconButton icon={Contrast} label="Switch theme" onClick={switchTheme} />
        <Shortcuts links={links} />
        <SignOut />
      </div>
    </header>
  );
}

function Account() {
  const { actor, project, grants } = use(Session);
  const here = grants.filter((grant) => grant.project === project || grant.project === "*");
  const others = new Set(
    grants.map((grant) => grant.project).filter((it) => it !== project && it !== "*"),
  );
  if (actor === "local" && project === "default") return null;
  return (
    <div className="account small">
      <strong className="clip" title={actor ?? undefined}>
        {actor}
      </strong>
      <span className="muted">
        {here.map((grant) => words(grant.role)).join(", ") || "No role"} in {project}
      </span>
      {[...others].map((other) => (
        <a key={other} className="link clip" href={href("/", { project: other })}>
          Switch to {other}
        </a>
      ))}
    </div>
  );
}

function SignOut() {
  const end = api.useMutation("delete", "/auth/session", {
    // A fresh page leaves nothing that was read in memory.
    onSuccess: () => location.assign("/?project="),
  });
  if (use(Session).actor === "local") return null;
  return <IconButton icon={LogOut} label="Sign out" onClick={() => end.mutate({})} />;
}
