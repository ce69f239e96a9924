import { Compass, Lock } from "lucide-react";
import { Suspense, useEffect } from "react";
import { Route, Switch, useLocation } from "wouter";
import { useMay } from "../access/session";
import { Page } from "../design/Page";
import { Empty, Loading } from "../design/states";
import { Boundary } from "./Boundary";
import { PAGES } from "./pages";
import { Sidebar } from "./Sidebar";
import "./shell.css";

export function Shell() {
  const may = useMay();
  const [path] = useLocation();
  useEffect(() => void window.scrollTo(0, 0), [path]);
  return (
    <div className="shell">
      <a className="button skip" href="#content">
        Skip to content
      </a>
      <Sidebar />
      <main id="content" tabIndex={-1}>
        <Boundary key={path}>
          <Suspense fallback={<Loading />}>
            <Switch>
              {PAGES.map(({ path, component: Component, needs }) => (
                <Route key={path} path={path}>
                  {may(needs) ? <Component /> : <Forbidden />}
                </Route>
              ))}
              <Route>
                <Page title="Not found">
                  <Empty icon={Compass} title="There is no page at this address" />
                </Page>
              </Route>
            </Switch>
          </Suspense>
        </Boundary>
      </main>
    </div>
  );
}

function Forbidden() {
  return (
    <Page title="Not for your role">
      <Empty icon={Lock} title="Your role may not use this page">
        Sign in with another key, or ask an admin for one.
      </Empty>
    </Page>
  );
}
