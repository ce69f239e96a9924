import "./design/tokens.css";
import "./design/base.css";
import "./design/controls.css";
import "./design/surfaces.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { SignedIn } from "./access/SignedIn";
import { queries } from "./api/client";
import { Shell } from "./shell/Shell";
import { restoreTheme } from "./shell/theme";

restoreTheme();
createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queries}>
      <SignedIn>
        <Shell />
      </SignedIn>
    </QueryClientProvider>
  </StrictMode>,
);
