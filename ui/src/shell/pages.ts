import {
  ChartColumn,
  Inbox,
  KeyRound,
  type LucideIcon,
  MessagesSquare,
  Network,
  Plug,
  ScrollText,
  Search,
  ShieldCheck,
  SquareTerminal,
  UserCheck,
  Workflow,
} from "lucide-react";
import { type ComponentType, lazy } from "react";
import type { Schemas } from "../api/client";
import { WorkflowsPage } from "../pages/workflows/WorkflowsPage";

export interface PageEntry {
  /** Its first segment is also listed in the server's ui.rs. */
  path: string;
  component: ComponentType;
  needs: Schemas["Permission"];
  menu?: {
    label: string;
    icon: LucideIcon;
    group: "Investigate" | "Analyse" | "Manage";
    key: string;
  };
}

export const PAGES: PageEntry[] = [
  {
    path: "/",
    component: WorkflowsPage,
    needs: "read",
    menu: { label: "Workflows", icon: Workflow, group: "Investigate", key: "w" },
  },
  { path: "/workflows", component: WorkflowsPage, needs: "read" },
  {
    path: "/workflows/:id",
    component: lazy(() => import("../workflow/WorkflowPage")),
    needs: "read",
  },
  { path: "/compare", component: lazy(() => import("../pages/ComparePage")), needs: "read" },
  {
    path: "/findings",
    component: lazy(() => import("../pages/findings/FindingsPage")),
    needs: "read",
    menu: { label: "Findings", icon: Inbox, group: "Investigate", key: "f" },
  },
  {
    path: "/approvals",
    component: lazy(() => import("../control/ApprovalsPage")),
    needs: "approve",
    menu: { label: "Approvals", icon: UserCheck, group: "Investigate", key: "o" },
  },
  {
    path: "/sessions",
    component: lazy(() => import("../pages/SessionsPage")),
    needs: "read",
    menu: { label: "Sessions", icon: MessagesSquare, group: "Investigate", key: "e" },
  },
  {
    path: "/search",
    component: lazy(() => import("../pages/SearchPage")),
    needs: "read",
    menu: { label: "Search", icon: Search, group: "Investigate", key: "s" },
  },
  {
    path: "/agents",
    component: lazy(() => import("../pages/agents/AgentsPage")),
    needs: "read",
    menu: { label: "Agents", icon: Network, group: "Analyse", key: "a" },
  },
  {
    path: "/dashboards",
    component: lazy(() => import("../pages/dashboards/DashboardsPage")),
    needs: "read",
    menu: { label: "Dashboards", icon: ChartColumn, group: "Analyse", key: "d" },
  },
  {
    path: "/sql",
    component: lazy(() => import("../pages/sql/SqlPage")),
    needs: "read",
    menu: { label: "SQL", icon: SquareTerminal, group: "Analyse", key: "q" },
  },
  {
    path: "/connect",
    component: lazy(() => import("../pages/connect/ConnectPage")),
    needs: "read",
    menu: { label: "Connect", icon: Plug, group: "Manage", key: "c" },
  },
  {
    path: "/privacy",
    component: lazy(() => import("../pages/privacy/PrivacyPage")),
    needs: "read_privacy",
    menu: { label: "Privacy", icon: ShieldCheck, group: "Manage", key: "r" },
  },
  {
    path: "/keys",
    component: lazy(() => import("../pages/KeysPage")),
    needs: "administer",
    menu: { label: "Keys", icon: KeyRound, group: "Manage", key: "k" },
  },
  {
    path: "/audit",
    component: lazy(() => import("../pages/AuditPage")),
    needs: "read_audit",
    menu: { label: "Audit log", icon: ScrollText, group: "Manage", key: "l" },
  },
];
